"""The command that shows the subscriptions' limits."""

import click

from forkyard import api
from forkyard.api.client import Client
from forkyard.cli.common import json_option, print_json
from forkyard.cli.tables import print_table
from forkyard.system.text import duration

commands = click.Group()


@commands.command("quota")
@json_option
def quota_command(as_json: bool) -> None:
    """Show how much of each subscription is used, as its backend last reported."""
    core = Client()
    found = core.call(api.usage.quotas(now := core.now()))
    if as_json:
        return print_json([quota.as_json() for quota in found])
    rows = [
        (
            *(quota.backend, quota.length),
            None if quota.used_percent is None else f"{quota.used_percent:.0f}%",
            f"in {duration(int(quota.resets_at - now))}" if quota.resets_at else None,
            f"{duration(int(max(now - quota.at, 0)))} ago",
        )
        for quota in found
    ]
    empty = "No limit was reported yet. Claude Code and Codex report theirs during a run."
    return print_table(("Backend", "Window", "Used", "Resets", "Reported"), rows, empty)
