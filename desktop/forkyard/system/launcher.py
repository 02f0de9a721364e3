"""Starts Forkyard's own processes: workers, helpers and MCP servers."""

import os
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from forkyard.system import folders, loaded_parent
from forkyard.system.environment import (
    BUNDLED,
    DETACHED_VARIABLE,
    FORK_VARIABLE,
    caller_environment,
)

Started = subprocess.Popen[bytes] | loaded_parent.Child
NO_CONSOLE: dict[str, Any] = {}
DETACHED: dict[str, Any] = {"start_new_session": True}
if sys.platform == "win32":
    NO_CONSOLE = {"creationflags": subprocess.CREATE_NO_WINDOW}
    DETACHED = {"creationflags": subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP}


def own_command(*arguments: str) -> list[str]:
    """The command line of `forkyard ARGUMENTS`."""
    # Without -P, a project's own git.py or click.py would be imported. -I also keeps the user's
    # PYTHONPATH out of an installed copy, and -B leaves its signed files as they are.
    flags = ["-I", "-B"] if BUNDLED else ["-P"]
    return [console_python(), *flags, "-m", "forkyard", *arguments]


def console_python() -> str:
    """This Python, as a program with standard streams: helpers and MCP servers need them."""
    if sys.platform == "win32":
        if BUNDLED:  # sys.executable is one of the two launchers.
            return os.path.join(sys.prefix, "python.exe")
        folder, name = os.path.split(sys.executable)
        if name.lower() == "pythonw.exe":
            return os.path.join(folder, "python.exe")
    return sys.executable


def own_environment() -> dict[str, str]:
    return {name: value for name, value in caller_environment().items() if name != FORK_VARIABLE}


def log_file() -> Path:
    return folders.data("logs") / "processes.log"


def start_own(
    *arguments: str, environment: Mapping[str, str] | None = None, **options: Any
) -> subprocess.Popen[bytes]:
    """Start `forkyard ARGUMENTS` apart from this process's terminal and folder."""
    with log_file().open("ab") as log:
        streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        return subprocess.Popen(
            own_command(*arguments),
            cwd=folders.data(),
            env=detached(environment or own_environment()),
            **(streams | DETACHED | options),
        )


def start_detached(
    *arguments: str,
    environment: Mapping[str, str] | None = None,
    on_exit: Callable[[], None] = lambda: None,
) -> Started:
    """Start a process that outlives this one, and reap it if it does not."""
    process: Started | None = None
    environment = detached(environment or own_environment())
    if sys.platform == "linux":
        with open(os.devnull, "rb") as nothing, log_file().open("ab") as log:
            streams = (nothing.fileno(), log.fileno(), log.fileno())
            process = loaded_parent.fork_command(
                arguments, environment, str(folders.data()), streams
            )
    elif sys.platform == "win32":
        # A terminal's or an agent's Job Object would end it. Not every job lets it leave.
        with suppress(PermissionError):
            flags = DETACHED["creationflags"] | subprocess.CREATE_BREAKAWAY_FROM_JOB
            process = start_own(*arguments, environment=environment, creationflags=flags)
    started = process or start_own(*arguments, environment=environment)

    def reap() -> None:
        started.wait()
        on_exit()

    threading.Thread(target=reap, daemon=True).start()
    return started


def detached(environment: Mapping[str, str]) -> dict[str, str]:
    """Marked as a detached process's, and with this process's folders."""
    own = {DETACHED_VARIABLE: str(folders.data_path()), **folders.variables()}
    return {
        name: value for name, value in environment.items() if name != folders.HOME_VARIABLE
    } | own
