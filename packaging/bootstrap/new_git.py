"""A git that knows reftable, in .cache/git, for the tests of such repositories."""

import sys

from bootstrap.commands import CACHE, PACKAGING, run, say
from bootstrap.environments import Stamp, build_environment

_PIN = "git==2.54.0"


def install() -> None:
    stamp = Stamp(CACHE / "git" / "installed", _PIN.encode())
    if sys.platform != "win32" and stamp.is_stale():
        say(f"Installing {_PIN} into {CACHE / 'git'}")
        run(build_environment(), "-m", "bundle.conda", CACHE / "git", _PIN, cwd=PACKAGING)
        stamp.write()
