"""The command that probes a run's change for longer."""

import click

from forkyard import api
from forkyard.api.client import Client
from forkyard.api.values.evidence import LONGER_SECONDS
from forkyard.cli.common import json_option, slow_steps
from forkyard.cli.outcome import print_run
from forkyard.cli.runs import run_argument

commands = click.Group()


@commands.command("probe")
@run_argument
@click.option(
    "--seconds",
    type=click.IntRange(1, 10**6),
    default=int(LONGER_SECONDS),
    show_default=True,
    help="The longest that it goes on.",
)
@json_option
def probe_command(run_id: str, seconds: int, as_json: bool) -> None:
    """Go on looking for lines of a run's change that its checks do not notice.

    With no sandbox, the spoiled code runs as you. Ctrl+C stops it, and keeps what was found.
    """
    core, tell = Client(), slow_steps()
    core.call(api.evidence.probe(run_id, seconds), lambda step: tell(step) if step else None)
    print_run(core, run_id, as_json)
