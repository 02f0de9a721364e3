"""The entry points of detached workers."""

import os
import subprocess
import sys
from pathlib import Path

import click

from forkyard.forks.sandbox.hosts import filter_host
from forkyard.supervisor.workers import KINDS, work

commands = click.Group()


@commands.command("worker", hidden=True)
@click.argument("kind", type=click.Choice(KINDS))
@click.argument("key")
@click.option("--note", default="")
def worker_command(kind: str, key: str, note: str) -> None:
    work(kind, key, note)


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
