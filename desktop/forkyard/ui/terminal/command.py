"""What a terminal in the window runs."""

from forkyard.system.launcher import own_command
from forkyard.ui.context import Context


def terminal_command(context: Context, *arguments: str) -> list[str]:
    """The argv, for a pseudo-terminal on this machine, of `forkyard ARGUMENTS` beside the core."""
    return own_command(*arguments)
