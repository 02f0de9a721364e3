"""Opens this machine's own terminal on a command of a server's."""

from forkyard.forks.programs import run_in_terminal
from forkyard.settings.files import usable_settings


def open_terminal_on(server: str, *arguments: str) -> None:
    run_in_terminal(None, usable_settings().window.terminal, "--on", server, *arguments)
