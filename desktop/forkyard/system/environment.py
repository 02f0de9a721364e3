"""The environment that git, agents and checks are given."""

import logging
import os
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path

from forkyard.system import folders

FORK_VARIABLE = "FORKYARD_FORK"
FOLDER_VARIABLE = "FORKYARD_FORK_FOLDER"  # Tells apart the forks of two data folders.
DETACHED_VARIABLE = "FORKYARD_DETACHED"
# The installers ship a Python of their own, and mark it with this file.
BUNDLED = Path(sys.prefix, "forkyard-bundle").exists()

# Inherited from a git hook, these would point a fork's git at the user's repository.
_DROPPED = {
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"),
    *("GIT_OBJECT_DIRECTORY", "VIRTUAL_ENV", "PYTHONHOME", "PWD", "OLDPWD", FORK_VARIABLE),
    *(FOLDER_VARIABLE, DETACHED_VARIABLE, *folders.PARENT_VARIABLES),
}
_SEPARATOR = b"\0FORKYARD-ENVIRONMENT\0"
_LOGIN_SECONDS = 20.0

_from_login_shell = False
_login_guard = threading.Lock()


def use_login_shell() -> None:
    """A window started from a menu has a bare PATH: take the login shell's instead."""
    global _from_login_shell
    _from_login_shell = sys.platform != "win32"


def caller_environment() -> dict[str, str]:
    """What the user's terminal would have."""
    environment = dict(os.environ)
    if _from_login_shell:
        with _login_guard:  # Or each thread would start a shell of its own.
            environment |= _login_environment(tuple(sorted(environment.items())))
    return environment


def command_environment(source: Path | None = None) -> dict[str, str]:
    """The caller's environment, without any path into `source` or Forkyard's own environment.

    Otherwise a check could import the user's checkout, and pass on the wrong code.
    """
    roots = [*_own_roots(), *([source, source.resolve()] if source else [])]
    home = Path.home()
    # A repository at or above the home folder holds the user's tools and sign-ins too.
    prefixes = tuple(_folder_key(str(root)) for root in roots if not home.is_relative_to(root))
    environment = {}
    for name, value in caller_environment().items():
        entries = value.split(os.pathsep)
        kept = [entry for entry in entries if not _folder_key(entry).startswith(prefixes)]
        if kept and name not in _DROPPED:
            environment[name] = os.pathsep.join(kept)
    return environment


def _folder_key(path: str) -> str:
    return os.path.normcase(path).rstrip(os.sep) + os.sep


def _own_roots() -> list[Path]:
    # On Windows, importing Qt puts its folder on the PATH, where others would load its DLLs.
    return [Path(sys.prefix)] if BUNDLED or sys.prefix != sys.base_prefix else []


@cache
def _login_environment(start: tuple[tuple[str, str], ...]) -> dict[str, str]:
    environment = dict(start)
    shell = environment.get("SHELL") or "/bin/sh"
    # csh and tcsh take -l only on its own.
    flags = ["-i", "-c"] if shell.endswith("csh") else ["-l", "-i", "-c"]
    # Start-up files may print, so the listing follows a separator.
    script = r"printf '\000FORKYARD-ENVIRONMENT\000'; /usr/bin/env -0"
    listing = b""
    # Not a pipe: a daemon that the start-up files leave behind would hold it open.
    with suppress(OSError, subprocess.TimeoutExpired), tempfile.TemporaryFile() as output:
        subprocess.run(
            [shell, *flags, script],
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.DEVNULL,
            timeout=_LOGIN_SECONDS,
            start_new_session=True,
        )
        output.seek(0)
        listing = output.read().partition(_SEPARATOR)[2]
    if not listing:
        logging.getLogger(__name__).warning("The login shell %s gave no environment.", shell)
    pairs = (os.fsdecode(pair).partition("=") for pair in listing.split(b"\0"))
    return {name: value for name, equals, value in pairs if name and equals}
