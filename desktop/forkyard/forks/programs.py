"""Opening a fork in the user's editor or terminal."""

import os
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress

from forkyard.forks.records import Fork
from forkyard.hosts.local import LocalHost
from forkyard.system.errors import ForkyardError
from forkyard.system.launcher import DETACHED
from forkyard.system.windows.commands import command_line

_EDITORS = [["code"], ["cursor"], ["zed"], ["subl"], ["codium"], ["idea"], ["pycharm"], ["kate"]]
if sys.platform == "win32":
    _TERMINALS = [["wt", "-d", "."], ["cmd", "/c", "start", "cmd"]]
elif sys.platform == "darwin":
    _TERMINALS = [["open", "-a", "Terminal", "."]]
else:
    _NAMES = ("x-terminal-emulator", "gnome-terminal", "konsole", "xfce4-terminal", "kitty")
    _TERMINALS = [[name] for name in (*_NAMES, "alacritty", "foot", "xterm")]


def open_editor(fork: Fork, chosen: Sequence[str]) -> None:
    _open(fork, "editor", [chosen] if chosen else _EDITORS, fork.path)


def open_terminal(fork: Fork, chosen: Sequence[str]) -> None:
    _open(fork, "terminal", [chosen] if chosen else _TERMINALS)


def _open(fork: Fork, setting: str, commands: Sequence[Sequence[str]], *arguments: str) -> None:
    if not fork.is_on_disk:
        raise ForkyardError(f"The fork is on {fork.host}, so no {setting} here can open it.")
    # With no tag, so that a cancel or a removal never ends the user's own program.
    host = LocalHost(source=fork.source, env={"FORKYARD_PORT": str(fork.port)})
    advice = f'Set "{setting}" under [window] in the settings.'
    found = ([program, *c[1:], *arguments] for c in commands if (program := host.which(c[0])))
    if not (argv := next(found, None)):
        tried = ", ".join(command[0] for command in commands)
        raise ForkyardError(f"No {setting} was found (looked for {tried}). {advice}")
    process = subprocess.Popen(
        command_line(argv, host.environment) if os.name == "nt" else argv,
        cwd=fork.path,
        env=host.environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        **DETACHED,
    )
    with suppress(subprocess.TimeoutExpired):
        if exit_code := process.wait(1):
            raise ForkyardError(f"{argv[0]} exited with {exit_code}. {advice}")
    threading.Thread(target=process.wait, daemon=True).start()
