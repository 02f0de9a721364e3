"""The command that tries the alerts."""

import os
import sys

import click

from forkyard import api
from forkyard.api.alerts import TEST
from forkyard.api.client import Client
from forkyard.settings.toml_text import user_file
from forkyard.system import notifications
from forkyard.system.errors import ForkyardError

commands = click.Group()


@commands.group("alerts")
def alerts_group() -> None:
    """Be told when something needs you."""


@alerts_group.command("test")
def test_command() -> None:
    """Send a test alert to the desktop, and to each address in the settings."""
    core = Client()
    settings = core.call(api.settings.user())
    if settings.window.notifications and notifications.show(TEST.heading, TEST.text, os.environ):
        click.echo("The desktop: sent.")
    elif not settings.alerts:
        raise ForkyardError(
            f'No desktop shows alerts here. Add alerts = ["ntfy://…"] to {user_file()}.'
        )
    results = core.call(api.alerts.try_addresses(settings.alerts))
    for each in results:
        click.echo(each)
    sys.exit(1 if any(each.problem for each in results) else 0)
