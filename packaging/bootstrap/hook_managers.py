"""The real pre-commit, Husky, lefthook, lint-staged and commitlint, pinned, in .cache/hooks."""

import os
import sys

from bootstrap.commands import CACHE, PINS, run, say
from bootstrap.environments import Stamp, with_pins


def install() -> None:
    """After the agents, whose Node it uses."""
    if sys.platform == "win32":
        return  # Their tests need a POSIX system.
    folder, pins = CACHE / "hooks", (PINS / "hooks.json").read_bytes()
    with_pins(folder / "python", "hooks")
    if (stamp := Stamp(folder / "installed", pins)).is_stale():
        say(f"Installing the hook managers into {folder}")
        (folder / "package.json").write_bytes(pins)
        node = (CACHE / "agents" / "node_modules" / ".bin" / "node").resolve()
        path = os.pathsep.join((str(node.parent), os.environ.get("PATH", "")))
        # lefthook's script would install its hooks in this repository.
        options = ("--no-audit", "--no-fund", "--ignore-scripts")
        run("npm", "install", "--prefix", folder, *options, env={"PATH": path})
        stamp.write()
