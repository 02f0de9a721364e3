"""Real package managers install over HTTPS from a registry that the user's settings name."""

import json
import os
import sys
from pathlib import Path

import pytest

from forkyard.forks.sandbox.hosts import private_folder
from tests.conftest import AGENTS, CACHE
from tests.sandbox.registry import Registry
from tests.support.commands import forkyard
from tests.support.repos import commit_files

MANAGERS = CACHE / "package-managers/node_modules"
UV = Path(sys.executable).with_name("uv")
PACKAGE = {"name": "shop", "scripts": {"test": "node -r greeting -e 0"}}
PACKAGE |= {"dependencies": {"greeting": "1.0.0"}}
NO_PROXY = "unset $(env | grep -io '^[a-z_]*proxy'); "


@pytest.fixture
def registry(home, resolving):
    (home / "certificates").mkdir()
    server = Registry(home / "certificates")
    url, ca = server.url, server.certificate
    signed_in = url.replace("//", "//me:hunter2@")
    for name, text in {
        ".npmrc": f"registry={url}\ncafile={ca}\n//{server.host}/:_authToken=hunter2\naudit=false\n"
        "update-notifier=false",
        ".yarnrc": f'registry "{url}"\ncafile "{ca}"',
        ".yarnrc.yml": f"npmRegistryServer: {url}\nhttpsCaFilePath: {ca}\nenableTelemetry: false",
        ".config/pip/pip.conf": f"[global]\nindex-url = {signed_in}\ncert = {ca}",
        ".config/uv/uv.toml": f'[[index]]\nurl = "{signed_in}"\ndefault = true',
    }.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(f"{text}\n")
    os.environ["PATH"] = f"{sys.base_prefix}/bin:{os.environ['PATH']}:{AGENTS}"
    os.environ |= {"SSL_CERT_FILE": str(ca), "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    yield server
    server.shutdown()
    server.server_close()
    assert not any("Authorization" in headers for _, headers in server.asked)


@pytest.mark.agents  # For their node.
@pytest.mark.parametrize(
    "command",
    [
        "python3 -m pip install -t packages greeting",
        f"{UV} pip install --target packages greeting",
        f"node {MANAGERS}/pnpm/bin/pnpm.cjs install && ! test -e .pnpm-store",
        f"node {MANAGERS}/yarn/bin/yarn.js install",
        f"node {MANAGERS}/@yarnpkg/cli-dist/bin/yarn.js install",
        f"{NO_PROXY}node {MANAGERS}/@yarnpkg/cli-dist/bin/yarn.js install",
    ],
    ids=["pip", "uv", "pnpm", "yarn 1", "yarn 4", "yarn 4 with no proxy"],
)
def test_a_package_manager_reaches_the_users_registry(sandbox, registry, command):
    host = sandbox(read=[str(MANAGERS), str(UV)])
    (host.scope.folder / "package.json").write_text(json.dumps(PACKAGE))
    done = host.run(["sh", "-c", command], cwd=str(host.scope.folder), timeout=100)
    assert done.exit_code == 0, done.stdout + done.stderr
    assert registry.asked[-1][0].endswith((".whl", ".tgz"))


def test_an_npm_project_is_downloaded_once_and_no_fork_changes_anothers_cache(
    yard, boxed, registry
):
    commit_files(yard.repo, {"package.json": json.dumps(PACKAGE), ".gitignore": "node_modules"})
    forkyard("projects", "accept", "--sandbox", cwd=yard.repo)
    first = boxed("echo planted >~/.npm/_cacache/planted")
    assert (first.status, first.checks) == ("approved", (("test", 0),)), first.detail
    assert list(private_folder(first.fork_id).glob("caches/*/planted")) and registry.asked
    registry.asked.clear()
    second = boxed("true", checks=["npm test && ! test -e ~/.npm/_cacache/planted"])
    assert second.status == "approved" and not registry.asked
