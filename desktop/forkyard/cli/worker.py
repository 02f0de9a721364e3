"""The entry points of detached workers."""

import os
import subprocess
import sys
from pathlib import Path

import click

from forkyard.forks.create.spares import keep_spares
from forkyard.forks.sandbox.hosts import filter_host
from forkyard.ledger.store import Ledger
from forkyard.projects.registry import get_project
from forkyard.runs.merging.driver import drive_unattended
from forkyard.runs.merging.entries import unattended_merge_queues
from forkyard.runs.worker.process import work_on
from forkyard.runs.worker.shared import serve_project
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


@commands.command(
    "sandboxed-filter", hidden=True, context_settings={"ignore_unknown_options": True}
)
@click.argument("fork_id")
@click.argument("project_id")
@click.argument("source", type=click.Path(path_type=Path))
@click.argument("words", nargs=-1)
def sandboxed_filter_command(
    fork_id: str, project_id: str, source: Path, words: tuple[str, ...]
) -> None:
    """One of the user's git filters, on a sandboxed fork's files."""
    argv = ["sh", "-c", words[0], "sh", *words[1:]]
    with filter_host(fork_id, project_id, source).prepared(argv, os.getcwd()) as (host, command):
        sys.exit(subprocess.call(command, env=host.environment, start_new_session=True))


@commands.command("shared-worker", hidden=True)
@click.argument("project_id")
def shared_worker_command(project_id: str) -> None:
    serve_project(Ledger(), project_id)


@commands.command("spare-worker", hidden=True)
@click.argument("project_id")
def spare_worker_command(project_id: str) -> None:
    keep_spares(Ledger(), project_id)
