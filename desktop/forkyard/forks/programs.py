"""Opening a fork in the user's editor or terminal."""

import os
import re
import shlex
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from forkyard.forks.records import Fork
from forkyard.hosts.local import LocalHost
from forkyard.system import folders
from forkyard.system.errors import ForkyardError
from forkyard.system.launcher import DETACHED, own_command
from forkyard.system.windows.commands import command_line

_EDITORS = [["code"], ["cursor"], ["zed"], ["subl"], ["codium"], ["idea"], ["pycharm"], ["kate"]]
if sys.platform == "win32":
    _TERMINALS = [["wt", "-d", "."], ["cmd", "/c", "start", "cmd"]]
elif sys.platform == "darwin":
    _TERMINALS = [["open", "-a", "Terminal", "."]]
else:
    _DESKTOPS = ("ptyxis", "gnome-terminal", "kgx", "konsole", "xfce4-terminal", "mate-terminal")
    _OTHERS = ("qterminal", "lxterminal", "ghostty", "kitty", "alacritty", "foot")
    _TERMINALS = [[name] for name in ("x-terminal-emulator", *_DESKTOPS, *_OTHERS, "xterm")]


def open_editor(fork: Fork, chosen: Sequence[str], path: str = "", line: int = 1) -> None:
    """With `path`, at that line of that file."""
    if not fork.is_on_disk:
        raise ForkyardError(f"The fork is on {fork.host}, so no editor here can open it.")
    file = os.path.join(fork.path, path)
    if not Path(os.path.realpath(file)).is_relative_to(os.path.realpath(fork.path)):
        raise ForkyardError(f"{path} leads out of the fork, so it was not opened.")
    editors = [chosen] if chosen else _EDITORS
    _open(
        fork,
        "editor",
        [[*c, *(_at_line(c[0], file, line) if path else [fork.path])] for c in editors],
    )


def _at_line(editor: str, file: str, line: int) -> list[str]:
    match Path(editor).stem:
        case "code" | "cursor" | "codium":
            return ["--goto", f"{file}:{line}"]
        case "zed" | "subl":
            return [f"{file}:{line}"]
        case "idea" | "pycharm" | "kate":
            return ["--line", str(line), file]
        case "gvim" | "mvim" | "emacs" | "emacsclient" | "gedit":
            return [f"+{line}", file]
    return [file]


def open_terminal(fork: Fork, chosen: Sequence[str]) -> None:
    if fork.is_on_disk:
        terminals = [chosen] if chosen else _TERMINALS
        _open(fork, "terminal", [_in_folder(terminal, fork.path) for terminal in terminals])
    else:
        run_in_terminal(fork, chosen, "forks", "shell", fork.id)


def run_in_terminal(fork: Fork | None, chosen: Sequence[str], *arguments: str) -> None:
    """Open a terminal that runs `forkyard ARGUMENTS`."""
    command = own_command(*arguments)
    if sys.platform != "win32":
        # A script, since terminals differ in how they take arguments and pass variables on.
        name = re.sub(r"[^\w.]+", "-", " ".join(arguments)).strip("-")[-200:]
        script = folders.data("terminal") / f"{name}.command"
        variables = [f"{name}={value}" for name, value in folders.variables().items()]
        line = shlex.join(["env", *variables, *command])
        script.write_text(f"#!/bin/sh\n{line} || {{ echo Press Enter to close.; read _; }}\n")
        script.chmod(0o700)
        command = [str(script)]
    terminals = [chosen] if chosen else _TERMINALS
    _open(fork, "terminal", [_running(terminal, command) for terminal in terminals])


def _in_folder(terminal: Sequence[str], folder: str) -> Sequence[str]:
    """Ptyxis hands over to its running instance, which would only show the window that it has."""
    if len(terminal) == 1 and Path(terminal[0]).stem == "ptyxis":
        return [*terminal, "--new-window", f"--working-directory={folder}"]
    return terminal


def _running(terminal: Sequence[str], command: list[str]) -> list[str]:
    match Path(terminal[0]).stem:
        case "open":
            return [*(word for word in terminal if word != "."), *command]
        case "cmd":
            return [*terminal, "/k", *command]
        case "gnome-terminal" | "ptyxis":
            return [*terminal, "--", *command]
        case "wt" | "kitty" | "foot":
            return [*terminal, *command]
    return [*terminal, "-e", *command]


def _open(fork: Fork | None, setting: str, commands: Sequence[Sequence[str]]) -> None:
    # With no tag, so that a cancel or a removal never ends the user's own program.
    port = {"FORKYARD_PORT": str(fork.port)} if fork else {}
    host = LocalHost(source=fork.source if fork else None, env=port | folders.variables())
    host = host.with_tokens()
    advice = f'Set "{setting}" under [window] in the settings.'
    found = ([program, *c[1:]] for c in commands if (program := host.which(c[0])))
    if not (argv := next(found, None)):
        tried = ", ".join(command[0] for command in commands)
        raise ForkyardError(f"No {setting} was found (looked for {tried}). {advice}")
    process = subprocess.Popen(
        command_line(argv, host.environment) if os.name == "nt" else argv,
        cwd=fork.path if fork and fork.is_on_disk else folders.data(),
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
