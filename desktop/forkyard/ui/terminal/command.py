"""What a terminal in the window runs."""

from forkyard.servers.client import ServerClient
from forkyard.system.launcher import own_command
from forkyard.ui.context import Context


def terminal_command(context: Context, *arguments: str) -> list[str]:
    """The argv, for a pseudo-terminal on this machine, of `forkyard ARGUMENTS` beside the core."""
    if isinstance(context.core, ServerClient):
        return context.core.server.in_terminal(arguments)
    return own_command(*arguments)
