"""Starts Forkyard's own processes: workers, helpers and MCP servers."""

import os
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any

from forkyard.system import folders, loaded_parent
from forkyard.system.environment import (
    BUNDLED,
    DETACHED_VARIABLE,
    FORK_VARIABLE,
    caller_environment,
)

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
    environment = caller_environment()
    for name in (FORK_VARIABLE, folders.HOME_VARIABLE):
        environment.pop(name, None)
    return environment | folders.variables()


def _detached_environment() -> dict[str, str]:
    return own_environment() | {DETACHED_VARIABLE: str(folders.data_path())}


def start_own(*arguments: str, **options: Any) -> subprocess.Popen[bytes]:
    """Start `forkyard ARGUMENTS` apart from this process's terminal and folder."""
    with (folders.data("logs") / "processes.log").open("ab") as log:
        streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        return subprocess.Popen(
            own_command(*arguments),
            cwd=folders.data(),
            env=_detached_environment(),
            **(streams | DETACHED | options),
        )


def start_detached(*arguments: str) -> subprocess.Popen[bytes] | loaded_parent.Child:
    """Start a process that outlives this one, and reap it if it does not."""
    process: subprocess.Popen[bytes] | loaded_parent.Child | None = None
    if sys.platform == "linux":
        log_path = folders.data("logs") / "processes.log"
        with open(os.devnull, "rb") as nothing, log_path.open("ab") as log:
            streams = (nothing.fileno(), log.fileno(), log.fileno())
            environment, folder = _detached_environment(), str(folders.data())
            process = loaded_parent.fork_command(arguments, environment, folder, streams)
    if sys.platform == "win32":
        # A terminal's or an agent's Job Object would end it. Not every job lets it leave.
        with suppress(PermissionError):
            flags = DETACHED["creationflags"] | subprocess.CREATE_BREAKAWAY_FROM_JOB
            process = start_own(*arguments, creationflags=flags)
    process = process or start_own(*arguments)
    threading.Thread(target=process.wait, daemon=True).start()
    return process
