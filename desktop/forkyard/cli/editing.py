"""The commands that change a run by hand: discard, rename and prune."""

import posixpath
import sys
from collections.abc import Sequence
from pathlib import Path

import click

from forkyard.cli.common import (
    confirmed,
    detach_option,
    is_interactive,
    json_option,
    print_json,
    repo_option,
    say,
    slow_steps,
)
from forkyard.cli.outcome import wait_and_exit
from forkyard.cli.runs import run_argument
from forkyard.cli.tables import print_table
from forkyard.forks.remove.cleanup import DAY
from forkyard.ledger.store import Ledger
from forkyard.projects.opening import open_project
from forkyard.runs.commands import table
from forkyard.runs.upkeep.pruning import delete_runs, old_runs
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
    ledger = Ledger()
    after = ledger.last_seq()
    named = [posixpath.normpath(Path(path).as_posix()) for path in paths]
    table.DISCARD.perform(ledger, run_id, named)
    run = table.INCLUDE_EDITS.perform(ledger, run_id)
    wait_and_exit(ledger, run, after, detach, as_json)


@commands.command("rename")
@run_argument
@click.argument("title")
def rename_command(run_id: str, title: str) -> None:
    """Change a run's title."""
    table.RENAME.perform(Ledger(), run_id, title)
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
    ledger = Ledger()
    project_id = None if everywhere else open_project(ledger, repo or Path.cwd()).id
    with ledger.read() as db:
        found = old_runs(db, project_id, ledger.clock() - days * DAY)
    for run, why in found.kept.items():
        say(f"Kept {run.name}: {why}.", err=True)
    if not as_json:
        rows = [(run.id, run.status, first_line(run.title, 60)) for run in found.deletable]
        print_table(("Run", "Status", "Task"), rows, "No run can be deleted.")
    question = f"Delete {plural(len(found.deletable), 'run')} for good?"
    agreed = not found.deletable or yes or (is_interactive() and confirmed(question))
    deleted = delete_runs(ledger, found.deletable, slow_steps()) if agreed else 0
    if as_json:
        print_json([{"id": run.id, "deleted": agreed} for run in found.deletable])
    if deleted:
        say(f"Deleted {plural(deleted, 'run')}. `git gc` then frees their space.", err=True)
    elif not agreed:
        say("Nothing was deleted. To go ahead without a question, add --yes.", err=True)
    sys.exit(0 if agreed else 1)
