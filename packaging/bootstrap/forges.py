"""For the tests of forges: a real Gitea, and the schemas that GitHub publishes of its API."""

import os
import sys
import tarfile
import tempfile
from pathlib import Path

from bootstrap.commands import CACHE, PACKAGING, run, say
from bootstrap.environments import Stamp, build_environment

_PIN = "gitea==1.25.5"

_SCHEMAS = {
    "@octokit/openapi@24.0.0": ("generated/api.github.com.json", "generated/ghes-3.17.json"),
    "@octokit/graphql-schema@16.0.0": ("schema.json",),
}


def install() -> None:
    """After the agents, whose Node it uses."""
    if sys.platform != "win32":
        _install_gitea()
        _install_schemas()


def _install_gitea() -> None:
    stamp = Stamp(CACHE / "gitea" / "installed", _PIN.encode())
    if stamp.is_stale():
        say(f"Installing {_PIN} into {CACHE / 'gitea'}")
        run(build_environment(), "-m", "bundle.conda", CACHE / "gitea", _PIN, cwd=PACKAGING)
        stamp.write()


def _install_schemas() -> None:
    """Only three files, since the packages would take 400 MB."""
    folder = CACHE / "github"
    if not (stamp := Stamp(folder / "installed", repr(_SCHEMAS).encode())).is_stale():
        return
    say(f"Installing GitHub's schemas into {folder}")
    folder.mkdir(parents=True, exist_ok=True)
    node = (CACHE / "agents" / "node_modules" / ".bin" / "node").resolve()
    path = os.pathsep.join((str(node.parent), os.environ.get("PATH", "")))
    for package, names in _SCHEMAS.items():
        with tempfile.TemporaryDirectory() as scratch:
            packed = run("npm", "pack", package, cwd=Path(scratch), env={"PATH": path}).split()[-1]
            with tarfile.open(Path(scratch, packed)) as archive:
                for member in archive:
                    if member.name.removeprefix("package/") in names:
                        content = archive.extractfile(member).read()
                        (folder / Path(member.name).name).write_bytes(content)
    stamp.write()
