"""What comes into the sandbox of the user's package-registry settings."""

import pytest

from forkyard.hosts.sandbox.registries import registries

URL = "https://packages.invalid"
MAVEN = f"""<?xml version="1.0" encoding="UTF-8"?>
<settings xmlns="http://maven.apache.org/SETTINGS/1.0.0"><!-- SECRET -->
<servers><server><id>own</id><password>SECRET</password></server></servers>
<mirrors><mirror><id>own</id><mirrorOf>*</mirrorOf><url>{URL}</url></mirror></mirrors>
<profiles><profile><id>a</id><properties><odd>SECRET</odd></properties></profile></profiles>
</settings>"""
FILES = {
    ".npmrc": f"; SECRET\n@own:registry={URL}/ # SECRET\n  odd=SECRET\n//a/:_auth=SECRET\n",
    ".yarnrc": f'"@own:registry" "{URL}"\nodd "SECRET"\n',
    ".yarnrc.yml": f"odd: |\n  SECRET\nnpmScopes:\n  a:\n    odd: SECRET\n"
    f"    npmRegistryServer: {URL}\n  b: {{odd: SECRET}}\n",
    ".bunfig.toml": f'[install]\nregistry = {{ url = "{URL}", odd = "SECRET" }}\n',
    ".pip/pip.conf": f"[global]\nodd =\n  SECRET\nextra-index-url =\n  {URL}/a?key=SECRET\n",
    ".config/uv/uv.toml": f'[[index]]\nurl = "{URL}/SECRET0123456789abc/"\nodd = "SECRET"\n',
    ".condarc": f"channels:\n- {URL}/t/SECRET/team\nodd:\n  - SECRET\n",
    ".cargo/config.toml": f'[registries.a]\nindex = "sparse+{URL}/"\n[env]\nODD = "SECRET"\n',
    ".config/go/env": f"GOPROXY={URL.replace('//', '//me:SECRET@')},direct\nGOAUTH=SECRET\n",
    ".gemrc": f"---\n:sources:\n- {URL}/\n:odd: SECRET\n",
    ".m2/settings.xml": MAVEN,
}


def write(home, name, content):
    (path := home / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_the_registry_comes_in_and_no_other_key_does(home, name, encoding):
    write(home, name, FILES[name].replace("\n", "\r\n").encode(encoding))
    found = registries({}, home, [])
    assert URL.encode() in found.files[name] and b"SECRET" not in found.files[name]
    assert "packages.invalid" in found.hosts


def test_a_nested_key_keeps_its_place(home):
    write(home, ".yarnrc.yml", FILES[".yarnrc.yml"].encode())
    copy = registries({}, home, []).files[".yarnrc.yml"].decode()
    assert copy == f"npmScopes:\n  a:\n    npmRegistryServer: {URL}\n"


def test_a_file_that_the_user_lists_comes_whole_and_a_broken_one_not_at_all(home):
    listed = write(home, ".npmrc", b"_authToken=SECRET\n")
    write(home, ".cargo/config.toml", b'token = "SECRET')
    files = registries({}, home, [listed]).files
    assert (files[".npmrc"], files[".cargo/config.toml"]) == (b"_authToken=SECRET\n", b"")


def test_a_moved_file_and_its_certificate_are_found(home):
    write(home, "rust/config.toml", f'[http]\ncainfo = "{home}/ca.pem"\n'.encode())
    assert home / "ca.pem" in registries({"CARGO_HOME": str(home / "rust")}, home, []).readable


def test_only_a_package_managers_variable_names_a_registry(home):
    variables = {"UV_INDEX_URL": URL, "SCHEMA_REGISTRY": "http://a.invalid", "MY_INDEX": str(home)}
    found = registries(variables, home, [])
    assert "packages.invalid" in found.hosts and "a.invalid" not in found.hosts
    assert home not in found.readable
