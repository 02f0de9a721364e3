"""The commands that change a run by hand: discard, rename and prune."""

import posixpath
import sys
from collections.abc import Sequence
from pathlib import Path

import click

from forkyard import api
from forkyard.api.client import Client
from forkyard.api.values.forks import DAY
from forkyard.cli.common import (
    confirmed,
    detach_option,
    is_interactive,
    json_option,
    print_json,
    project_at,
    repo_option,
    say,
    slow_steps,
)
from forkyard.cli.outcome import wait_and_exit
from forkyard.cli.runs import run_argument
from forkyard.cli.tables import print_table
from forkyard.system.text import first_line, plural

commands = click.Group()


@commands.command("discard")
@run_argument
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@detach_option
@json_option
def discard_command(run_id: str, paths: Sequence[str], detach: bool, as_json: bool) -> None:
    """Take files or folders out of a run's change, and rerun the gate.

    Each PATH is from the repository's top, as the diff shows it.
    """
    core = Client()
    after = core.call(api.events.last_seq())
    named = [posixpath.normpath(Path(path).as_posix()) for path in paths]
    core.call(api.review.discard(run_id, named))
    run = core.call(api.runs.include_edits(run_id))
    wait_and_exit(core, run, after, detach, as_json)


@commands.command("rename")
@run_argument
@click.argument("title")
def rename_command(run_id: str, title: str) -> None:
    """Change a run's title."""
    Client().call(api.runs.rename(run_id, title))
    say("Renamed.")


@commands.command("prune")
@repo_option
@click.option("--all", "everywhere", is_flag=True, help="In every project.")
@click.option(
    "--older-than",
    "days",
    type=click.IntRange(0, 36500),
    default=30,
    metavar="DAYS",
    show_default=True,
)
@click.option("--yes", is_flag=True, help="Go ahead without asking.")
@json_option
def prune_command(repo: Path | None, everywhere: bool, days: int, yes: bool, as_json: bool) -> None:
    """Delete old runs for good, with their refs, snapshots and logs. Their usage stays."""
    core = Client()
    project_id = None if everywhere else project_at(core, repo).id
    deletable, kept = core.call(api.runs.old(project_id, core.now() - days * DAY))
    for run, why in kept:
        say(f"Kept {run.name}: {why}.", err=True)
    if not as_json:
        rows = [(run.id, run.status, first_line(run.title, 60)) for run in deletable]
        print_table(("Run", "Status", "Task"), rows, "No run can be deleted.")
    question = f"Delete {plural(len(deletable), 'run')} for good?"
    agreed = not deletable or yes or (is_interactive() and confirmed(question))
    deleted = core.call(api.runs.delete(deletable), slow_steps()) if agreed else 0
    if as_json:
        print_json([{"id": run.id, "deleted": agreed} for run in deletable])
    if deleted:
        say(f"Deleted {plural(deleted, 'run')}. `git gc` then frees their space.", err=True)
    elif not agreed:
        say("Nothing was deleted. To go ahead without a question, add --yes.", err=True)
    sys.exit(0 if agreed else 1)
