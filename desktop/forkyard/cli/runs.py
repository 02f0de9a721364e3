"""The commands that list, show and decide runs."""

import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import click

from forkyard import api
from forkyard.api.client import Client
from forkyard.api.values.runs import RESUMABLE, Change, summary
from forkyard.cli.common import json_option, only_repo_option, print_json, say, scope_of
from forkyard.cli.outcome import print_run, wait_until_ended
from forkyard.cli.tables import print_table
from forkyard.system import folders
from forkyard.system.errors import ForkyardError
from forkyard.system.text import duration, first_line, printable

commands = click.Group()

_CANCEL_WAIT_SECONDS = 30
_COLOURS = {b"+": "green", b"-": "red", b"@": "cyan"}
run_argument = click.argument("run_id", metavar="ID")


@commands.command("runs")
@only_repo_option
@click.option("--search", default="", help="Words in the prompt, id or author, or a status.")
@click.option("--limit", type=click.IntRange(1, 10**9), help="Only the newest N.")
@json_option
def runs_command(repo: Path | None, search: str, limit: int | None, as_json: bool) -> None:
    """List the runs of every project, newest first."""
    core = Client()
    project_id = scope_of(core, repo)
    runs = core.call(api.runs.search(project_id, search=search, limit=limit))
    projects = {project.id: project.name for project in core.call(api.projects.known())}
    if as_json:
        print_json(core.call(api.runs.as_json(runs)))
        return
    rows = [
        (
            run.id,
            projects.get(run.project_id) if run.project_id else None,
            summary(run) + (" · archived" if run.archived else ""),
            duration(core.now() - run.created_at),
            first_line(run.title, 60),
        )
        for run in runs
    ]
    empty = "No run matches." if search else 'No runs yet. Start one with: forkyard run "TASK"'
    print_table(("Run", "Project", "Status", "Age", "Task"), rows, empty)


@commands.command("show")
@run_argument
@json_option
def show_command(run_id: str, as_json: bool) -> None:
    """Show a run's status, checks, findings and usage."""
    core = Client()
    core.call(api.merges.verify_run(run_id))
    print_run(core, run_id, as_json)


@commands.command("diff")
@run_argument
@json_option
def diff_command(run_id: str, as_json: bool) -> None:
    """Print a run's change as a patch."""
    core = Client()
    run = core.call(api.runs.get(run_id))
    change = core.call(api.review.change_of_run(run.id))
    if as_json:
        print_json(
            {"id": run.id, "status": run.status.value, **core.call(api.review.as_json(change))}
        )
    elif not change and run.fork_id and (run.is_active or run.status in RESUMABLE):
        live = f"forkyard forks diff {run.fork_id}"
        say(f"No change is frozen yet. To see the fork's files as they are: {live}", err=True)
    elif not change:
        say(f"The run has no diff: it is {run.status}, and no change was recorded.", err=True)
    else:
        if change.label:
            say(f"{change.label}: the run is {run.status}.", err=True)
        print_patch(core, change)


@commands.command("cancel")
@click.argument("run_ids", metavar="ID...", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Every active run and running goal.")
@only_repo_option
@json_option
def cancel_command(
    run_ids: Sequence[str], everything: bool, repo: Path | None, as_json: bool
) -> None:
    """Stop runs and all that they started. Their forks are kept."""
    if bool(run_ids) == everything:
        raise click.UsageError("Name the runs, or give --all.")
    core, is_one = Client(), len(run_ids) == 1
    project_id = scope_of(core, repo)
    runs = core.call(api.runs.several(run_ids))
    refused: dict[str, str] = {}
    if everything:
        runs, goals = core.call(api.runs.cancel_everything(project_id))
        for goal in goals:
            say(
                f"Cancelled the goal {goal.id}. To go on: forkyard goals resume {goal.id}", err=True
            )
    elif is_one:
        core.call(api.runs.cancel(runs[0].id))
    else:
        refused = core.call(api.runs.cancel_all([run.id for run in runs]))
    runs = wait_until_ended(core, runs, _CANCEL_WAIT_SECONDS)
    if is_one:
        print_run(core, runs[0].id, as_json)
    elif as_json:
        print_json(core.call(api.runs.as_json(runs)))
    else:
        rows = [(run.id, summary(run)) for run in runs]
        print_table(("Run", "Status"), rows, "No run is active.")
    if any(run.is_active for run in runs):
        raise ForkyardError("The run has not stopped yet. It is still asked to.")
    if refused:
        raise ForkyardError(
            "\n".join(f"{r.name}: {refused[r.id]}" for r in runs if r.id in refused)
        )


@commands.command("accept")
@run_argument
@click.option("--tree", help="An earlier frozen tree, instead of the latest.")
@json_option
def accept_command(run_id: str, tree: str | None, as_json: bool) -> None:
    """Commit a run's change without an approval. The status and the commit say so."""
    core = Client()
    print_run(core, core.call(api.runs.accept(run_id, tree)).id, as_json)


@commands.command("approve")
@run_argument
@json_option
def approve_command(run_id: str, as_json: bool) -> None:
    """Approve a run that waits for your review."""
    core = Client()
    print_run(core, core.call(api.runs.approve(run_id)).id, as_json)


@commands.command("reject")
@run_argument
@click.argument("reason", default="")
@json_option
def reject_command(run_id: str, reason: str, as_json: bool) -> None:
    """Reject a run that waits for your review."""
    core = Client()
    print_run(core, core.call(api.runs.reject(run_id, reason)).id, as_json)


@commands.command("archive")
@run_argument
@click.option("--undo", is_flag=True, help="Bring it back.")
def archive_command(run_id: str, undo: bool) -> None:
    """Take a run out of the window's list. Nothing is deleted."""
    Client().call(api.runs.archive(run_id, archived=not undo))
    say("Brought back." if undo else "Archived.")


def print_patch(core: Client, change: Change) -> None:
    """Exact bytes into a pipe, for `git apply`; coloured and without escape codes to a terminal."""
    to_terminal = sys.stdout.isatty()
    with tempfile.TemporaryDirectory(dir=folders.data()) as folder:
        patch = Path(folder, "patch")
        core.call(api.review.write_patch(change, patch, binary=not to_terminal))
        with patch.open("rb") as lines:
            for line in lines:
                if to_terminal:
                    text = printable(line.decode(errors="replace")).removesuffix("\n")
                    click.secho(text, fg=_COLOURS.get(line[:1]), bold=line.startswith(b"diff "))
                else:
                    sys.stdout.buffer.write(line)
    sys.stdout.flush()
