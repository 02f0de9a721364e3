"""A detached worker's entry point."""

import click

from forkyard.ledger.store import Ledger
from forkyard.runs.worker.process import work_on

commands = click.Group()


@commands.command("worker", hidden=True)
@click.argument("run_id")
def worker_command(run_id: str) -> None:
    work_on(Ledger(), run_id)
