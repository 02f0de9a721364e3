"""The entry points of detached workers."""

import click

from forkyard.ledger.store import Ledger
from forkyard.projects.registry import get_project
from forkyard.runs.merging.driver import drive_unattended
from forkyard.runs.merging.entries import unattended_merge_queues
from forkyard.runs.worker.process import work_on
from forkyard.system.drivers import be_driver

commands = click.Group()


@commands.command("worker", hidden=True)
@click.argument("run_id")
def worker_command(run_id: str) -> None:
    work_on(Ledger(), run_id)


@commands.command("merge-worker", hidden=True)
@click.argument("project_id")
def merge_worker_command(project_id: str) -> None:
    ledger = Ledger()
    with ledger.read() as db:
        project = get_project(db, project_id)

    def has_work() -> bool:
        with ledger.read() as db:
            return project_id in unattended_merge_queues(db)

    be_driver(f"merge-worker-{project_id}", has_work, lambda: drive_unattended(ledger, project))
