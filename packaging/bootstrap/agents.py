"""The real agent programs and package managers that the tests drive, pinned, in .cache."""

import os
import shutil
import sys
from pathlib import Path

from bootstrap.commands import CACHE, PACKAGING, PINS, run, say
from bootstrap.environments import Stamp, build_environment

_OLDEST_NODE = 20
_OWN_NODE = "nodejs==22.22.3"


def install() -> None:
    if sys.platform == "win32":
        return  # The tests that drive them need a POSIX system.
    _install("agents", "the agent programs (about 1.2 GB)")
    _install("package-managers", "pnpm and Yarn")


def _install(name: str, what: str) -> None:
    folder = CACHE / name
    pins = (PINS / f"{name}.json").read_bytes()
    # Tests run with a short PATH, on which codex and gemini have to find node.
    link = folder / "node_modules" / ".bin" / "node"
    stamp = Stamp(folder / "installed", pins)
    if link.exists() and not stamp.is_stale():
        return
    node = _system_node() or _own_node()
    say(f"Installing {what} into {folder}")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "package.json").write_bytes(pins)
    path = os.pathsep.join((str(node.parent), os.environ.get("PATH", "")))
    run("npm", "install", "--prefix", folder, "--no-audit", "--no-fund", env={"PATH": path})
    link.unlink(missing_ok=True)
    link.symlink_to(node)
    stamp.write()


def _system_node() -> Path | None:
    if not (shutil.which("node") and shutil.which("npm")):
        return None
    # execPath looks through a version manager's shim, which would not work with a bare PATH.
    version, _, path = run("node", "-p", "process.versions.node+' '+process.execPath").partition(
        " "
    )
    return Path(path.strip()) if int(version.split(".")[0]) >= _OLDEST_NODE else None


def _own_node() -> Path:
    prefix = CACHE / "node"
    python = build_environment()
    say(f"Node {_OLDEST_NODE} or later with npm was not found: installing one into {prefix}")
    run(python, "-m", "bundle.conda", prefix, _OWN_NODE, cwd=PACKAGING)
    return prefix / "bin" / "node"
