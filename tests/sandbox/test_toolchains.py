"""Which files of the home folder a program on the PATH, or a backend's command, brings along."""

import os
from pathlib import Path

import pytest

from forkyard.hosts.sandbox.toolchains import of_command, toolchains
from forkyard.settings.files import edit_file
from forkyard.settings.toml_text import user_file


def lay_out(home, names):
    """`a*` is a program, `a>b` a link, and `a*text` a script."""
    for name in names.split(" | "):
        name, _, target = name.partition(">")
        name, is_program, text = name.partition("*")
        (path := home / name).parent.mkdir(parents=True, exist_ok=True)
        if target:
            path.symlink_to(home / target)
        else:
            path.write_text(f"#!/bin/sh\n{text}")
            path.chmod(0o755 if is_program else 0o644)
        yield path


def shown(paths, readable):
    real = {path.resolve() for path in readable}
    return [path for path in paths if any(map(path.resolve().is_relative_to, real))]


@pytest.mark.parametrize(
    ("on_path", "wanted", "private"),
    [
        (".local/go/bin", ".local/go/bin/go* | .local/go/src/a | .local/go/go.env", ".local/diary"),
        (
            "sdk/temurin/bin",
            "sdk/temurin/bin/java* | sdk/temurin/lib/a | sdk/temurin/conf/a",
            "sdk/a",
        ),
        ("v2.1/bin", "v2.1/bin/cc* | v2.1/runtime/a", "v2.1/.env | v2.1/api-token.txt"),
        ("bin", "apps/zig/zig* | apps/zig/std/a | bin/zig>apps/zig/zig", "apps/a | zig-notes/a"),
        ("bin", "Downloads/jq* | bin/jq>Downloads/jq", "Downloads/taxes.pdf"),
        ("bin", "bin/k*cat ~/keys/k; exec $HOME/k/bin/k | k/bin/k* | k/data/a", "keys/k"),
        ("x/bin", "x/bin/codex* | x/codex-path/rg* | x/codex-resources/a", "x/letters/a"),
        (".cargo/bin", ".cargo/bin/cargo* | .rustup/a", ".cargo/credentials.toml | .cargo/git/a"),
        (".fly/bin", ".fly/bin/fly*", ".fly/config.yml | .fly/logs/a"),
        (".elan/bin", ".elan/bin/lean* | .elan/toolchains/4/bin/lean*", ".elan/settings.toml"),
        (".xenv/shims", ".xenv/shims/x* | .xenv/versions/1/a | .xenv/version", ".xenv/config.json"),
        ("shop/bin", "shop/bin/rails* | shop/lib/a", "shop/.git/config | shop/app/a"),
        ("go/bin", "go/bin/gopls*", "go/src/mine/a"),
        (
            ".local/bin",
            ".local/bin/cmake* | .local/share/cmake-3.30/a | .local/bin/t*cat $d/../share/t/a"
            " | .local/share/t/a | .local/bin/agent*",
            ".local/share/agent/auth.json | .local/share/keyrings/a",
        ),
    ],
)
def test_a_toolchain_is_whole_and_the_rest_is_hidden(home, on_path, wanted, private):
    wanted, private = list(lay_out(home, wanted)), list(lay_out(home, private))
    readable = toolchains({"PATH": str(home / on_path)}, home, [])
    assert shown([*wanted, *private], readable) == wanted


def test_a_variable_names_a_toolchain_too(home):
    wanted = list(lay_out(home, "kit/bin/cc* | kit/lib/a | kit/specs/a"))
    private = list(lay_out(home, "work/notes"))
    variables = {"KIT_HOME": str(home / "kit"), "WORK_ROOT": str(home / "work"), "HOME": str(home)}
    assert shown([*wanted, *private], toolchains(variables, home, [])) == wanted


def test_no_link_in_the_fork_is_followed(home):
    private, *_ = lay_out(home, "own/bin/own* | fork/bin/x>own/bin/own | fork/ca>own/bin/own")
    variables = {"PATH": str(home / "fork/bin"), "SSL_CERT_FILE": str(home / "fork/ca")}
    readable = toolchains(variables, home, [home / "fork"])
    assert not shown([private], readable)


@pytest.mark.parametrize(
    "command", ["python3|{}", "sh|-c|cd . && python3 '{}' -v", "tool|--script={}", "sh|~/my a/a"]
)
def test_a_commands_script_comes_without_its_neighbours(home, command):
    script, *others = lay_out(home, "my a/a | my a/b | my a/lib/c")
    readable = of_command(command.format(script).split("|"), "/usr/bin", [])
    assert shown([script, *others], readable) == [script]


def test_a_backends_script_runs_from_a_folder_that_stays_hidden(yard, tmp_path):
    script, other = lay_out(tmp_path, "agent/run*ls $(dirname $0)|tee out.txt | agent/other")
    (yard.repo / "bin").mkdir()
    tool, source = lay_out(yard.repo, f"bin/{yard.repo.name}* | lib/a")
    (tmp_path / "links").mkdir()
    (tmp_path / "links/tool").symlink_to(tool)
    os.environ["PATH"] += f":{tmp_path}/links"
    edit_file(user_file(), {("backends", "own"): {"kind": "command", "command": [str(script)]}})
    yard.settings(permissions="sandbox", author="own")
    run = yard.run(checks=[f"! test -e '{source}'"])
    assert run.status == "approved" and other.exists(), run.detail
    assert Path(yard.folder(run), "out.txt").read_text() == "run\n"
