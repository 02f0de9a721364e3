"""A real Gitea in .cache/gitea, for the tests of forges."""

import sys

from bootstrap.commands import CACHE, PACKAGING, run, say
from bootstrap.environments import Stamp, build_environment

_PIN = "gitea==1.25.5"


def install() -> None:
    stamp = Stamp(CACHE / "gitea" / "installed", _PIN.encode())
    if sys.platform != "win32" and stamp.is_stale():
        say(f"Installing {_PIN} into {CACHE / 'gitea'}")
        run(build_environment(), "-m", "bundle.conda", CACHE / "gitea", _PIN, cwd=PACKAGING)
        stamp.write()
