"""The environment that git, agents and checks are given."""

import logging
import os
import re
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from forkyard.system import folders

FORK_VARIABLE = "FORKYARD_FORK"
FOLDER_VARIABLE = "FORKYARD_FORK_FOLDER"  # Tells apart the forks of two data folders.
DETACHED_VARIABLE = "FORKYARD_DETACHED"
FORKS_GLOBAL_CONFIG = "forkyard-global-config"  # The name of the file.
# The installers ship a Python of their own, and mark it with this file.
BUNDLED = Path(sys.prefix, "forkyard-bundle").exists()

# Inherited from a git hook, these would point a fork's git at the user's repository.
_DROPPED = {
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"),
    *("GIT_OBJECT_DIRECTORY", "VIRTUAL_ENV", "PYTHONHOME", "PWD", "OLDPWD", FORK_VARIABLE),
    *(FOLDER_VARIABLE, DETACHED_VARIABLE, *folders.PARENT_VARIABLES),
}
_LIST = re.compile(r"(PATH|PATHS|DIRS)$", re.IGNORECASE)
# What a shell or a runner notes of where it is. Nobody would miss these.
_INCIDENTAL = re.compile(r"_$|DIRENV_|INIT_CWD|npm_|PS1|VSCODE_|CLAUDE_PROJECT_DIR")
_SEPARATOR = b"\0FORKYARD-ENVIRONMENT\0"
_LOGIN_SECONDS = 20.0

_from_login_shell = False
_login_guard = threading.Lock()


def use_login_shell() -> None:
    """A window started from a menu has a bare PATH: add the login shell's."""
    global _from_login_shell
    _from_login_shell = sys.platform != "win32"


def adopt_login_shell() -> None:
    """For a process that sshd or a service manager started: take on a terminal's environment."""
    global _from_login_shell
    use_login_shell()
    os.environ.update(caller_environment())
    _from_login_shell = False


def caller_environment() -> dict[str, str]:
    """What the user's terminal would have."""
    environment = dict(os.environ)
    # A command that was started in a fork may outlast that fork.
    if environment.get("GIT_CONFIG_GLOBAL", "").endswith(FORKS_GLOBAL_CONFIG):
        del environment["GIT_CONFIG_GLOBAL"]
    if _from_login_shell:
        with _login_guard:  # Or each thread would start a shell of its own.
            login = _login_environment(tuple(sorted(environment.items())))
        paths = (each.get("PATH", "").split(os.pathsep) for each in (login, environment))
        both = dict.fromkeys(entry for entries in paths for entry in entries if entry)
        environment |= login | {"PATH": os.pathsep.join(both)}
    return environment


def forget_login_shell() -> None:
    """The user may have installed something since it was asked."""
    _login_environment.cache_clear()


def command_environment(source: Path | None = None, fork: Path | None = None) -> dict[str, str]:
    """The caller's environment, with no path into `source` or Forkyard's own environment.

    Otherwise a check could import the user's checkout, and pass on the wrong code. A list of paths
    loses such entries. Any other value is pointed at `fork`, or else left out whole.
    """
    own = _pattern_for(_own_roots())
    project = _pattern_for([source, source.resolve()] if source else [])
    environment = {}
    for name, value in caller_environment().items():
        if _LIST.search(name):
            entries = (entry for entry in value.split(os.pathsep) if not own.match(entry))
            # A link out of the project, as devenv makes, leads to no file of the user's checkout.
            real = (os.path.realpath(e) if project.match(e) else e for e in entries)
            if kept := [entry for entry in real if not project.match(entry)]:
                environment[name] = os.pathsep.join(kept)
        elif not own.match(value) and (fork or not project.search(value)):
            environment[name] = project.sub(lambda _: str(fork), value)
    return {name: value for name, value in environment.items() if name not in _DROPPED}


def describe_changes(source: Path) -> str | None:
    """What a fork's commands get otherwise than the caller, by name. Values may be secret."""
    before, after = command_environment(), command_environment(source, Path("fork"))
    project, changes = _pattern_for([source, source.resolve()]), []
    for name in (n for n in before if before[n] != after.get(n) and not _INCIDENTAL.match(n)):
        if not _LIST.search(name):
            changes.append(f"{name} points at the fork")
            continue
        for entry in filter(project.match, before[name].split(os.pathsep)):
            real = os.path.realpath(entry)
            became = "" if project.match(real) else f", but has {real}"
            changes.append(f"{name} lacks {entry}{became}")
    return f"So that no command uses your checkout: {'; '.join(changes)}." if changes else None


def is_incidental(name: str) -> bool:
    """Whether a variable only says where its caller was, so that no fork needs a version of it."""
    return name in _DROPPED or bool(_INCIDENTAL.match(name))


def are_alike(*environments: Mapping[str, str]) -> bool:
    """Whether commands would get the same variables from each."""
    first, *others = (
        {n: v for n, v in each.items() if not (n in {*_DROPPED, "SHLVL"} or _INCIDENTAL.match(n))}
        for each in environments
    )
    return all(other == first for other in others)


def _pattern_for(roots: list[Path]) -> re.Pattern[str]:
    # A repository at or above the home folder holds the user's tools and sign-ins too.
    names = [re.escape(str(root)) for root in roots if not Path.home().is_relative_to(root)]
    flags = re.IGNORECASE if sys.platform == "win32" else 0
    return re.compile(rf"(?<![\w.-])(?:{'|'.join(names) or '(?!)'})(?=$|[/\\:;,?\"'])", flags)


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
