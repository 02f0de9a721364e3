"""The ways into the Terminal dock. Where there is no emulator, the system's terminal opens."""

import sys
from enum import StrEnum
from functools import partial
from importlib.util import find_spec

from forkyard import api
from forkyard.api.values.forks import Fork
from forkyard.ui.context import Context

TOGGLE_KEYS = "Meta+`" if sys.platform == "darwin" else "Ctrl+`"  # Qt's Meta is Control there.
HAS_EMULATOR = sys.platform != "win32" and find_spec("pyghostty") is not None


class Kind(StrEnum):
    SHELL = "Shell"
    TAKE_OVER = "Take over"
    APP = "App"


def open_shell(context: Context, fork: Fork) -> None:
    if HAS_EMULATOR:
        context.terminal_requested.emit(Kind.SHELL, api.terminal.of_fork(fork.id))
    else:
        open_system_terminal(context, fork)


def open_system_terminal(context: Context, fork: Fork) -> None:
    if context.server:
        _open_on_server(context, "forks", "shell", fork.id)
    else:
        chosen = context.settings.window.terminal
        context.act("Opening a terminal", api.forks.open_terminal(fork, chosen))


def take_over(context: Context, run_id: str) -> None:
    def show(_: object) -> None:
        context.terminal_requested.emit(Kind.TAKE_OVER, api.terminal.of_run(run_id))

    if HAS_EMULATOR:
        context.act("Taking over", api.runs.session(run_id), show)
    elif context.server:
        _open_on_server(context, "take-over", run_id)
    else:
        context.act("Opening a terminal", api.runs.open_session(run_id))


def run_app(context: Context, fork_id: str) -> None:
    context.terminal_requested.emit(Kind.APP, api.terminal.of_fork(fork_id))


def _open_on_server(context: Context, *arguments: str) -> None:
    from forkyard.servers.terminal import open_terminal_on

    context.act("Opening a terminal", partial(open_terminal_on, context.server, *arguments))
