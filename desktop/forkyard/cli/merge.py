"""The commands that take a run's change towards the user's branches."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from forkyard import api
from forkyard.api.client import Client
from forkyard.api.values.runs import MergeOptions, Run, RunStatus, table
from forkyard.cli.common import (
    detach_option,
    json_option,
    print_json,
    project_at,
    repo_option,
    say,
)
from forkyard.cli.outcome import wait_and_exit, wait_in_terminal
from forkyard.cli.runs import run_argument
from forkyard.system.errors import ForkyardError, explain
from forkyard.system.text import listing

commands = click.Group()

message_option = click.option(
    "-m", "--message", help="Replace the commit's message; trailers stay."
)
ignore_edits_option = click.option(
    "--ignore-edits", is_flag=True, help="Leave out later fork edits."
)


@commands.command("merge")
@click.argument("run_ids", metavar="ID...", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="The project's approved and accepted runs.")
@repo_option
@click.option(
    "--into", "target", metavar="BRANCH", help="The target; by default the branch it started from."
)
@click.option("--fix", is_flag=True, help="Give a conflict or a failed check to the author.")
@click.option("--withdraw", is_flag=True, help="Take the runs out of the merge queue instead.")
@message_option
@ignore_edits_option
@detach_option
@json_option
def merge_command(
    run_ids: Sequence[str],
    everything: bool,
    repo: Path | None,
    withdraw: bool,
    detach: bool,
    as_json: bool,
    **asked: Any,
) -> None:
    """Merge approved or accepted runs, in order. One that cannot merge changes nothing."""
    if bool(run_ids) == everything or (withdraw and everything):
        raise click.UsageError("Name the runs, or give --all.")
    is_one = len(run_ids) == 1
    if asked["message"] is not None and not is_one:
        raise click.UsageError("--message takes one run.")
    core = Client()
    skipped: list[tuple[Run, str]] = []
    named = core.call(api.runs.several(run_ids))
    if withdraw:
        for run in named:
            core.call(api.runs.perform(table.WITHDRAW.label, run.id))
        _report(core, named, {}, as_json, is_one)
        return
    if everything:
        named, skipped = core.call(api.merges.ready(project_at(core, repo)))
    options = MergeOptions(**asked, automatic=everything)
    after = core.call(api.events.last_seq())
    taken = core.call(api.merges.merge([run.id for run in named], options))
    queued, problems = taken.runs, taken.refused
    for run, why in skipped:
        say(f"Skipped {run.name}: {why}", err=True)
    for run in queued:
        if run.id not in {each.id for each in named}:
            say(f"Merging {run.name} first, as a later run builds on it.", err=True)
        if files := core.call(api.merges.users_files(run)):
            say(
                f"Your uncommitted files merge too, as a commit of yours: {listing(files, 100)}.",
                err=True,
            )
    if not detach:
        problems |= wait_in_terminal(core, queued, after, follow=options.fix)
    if is_one and problems:
        raise problems.get(named[0].id) or next(iter(problems.values()))
    listed = named if is_one else list({run.id: run for run in (*queued, *named)}.values())
    _report(core, listed, problems, as_json, is_one)
    sys.exit(1 if problems else 0)


def _report(
    core: Client, runs: list[Run], problems: dict[str, ForkyardError], as_json: bool, is_one: bool
) -> None:
    runs = core.call(api.runs.several([run.id for run in runs]))
    if as_json:
        listed = core.call(api.runs.as_json(runs))
        print_json(listed[0] if is_one else listed)
    for run in runs:
        if run.id in problems:
            say(f"Not merged: {run.name}. {explain(problems[run.id])}", err=True)
        elif as_json:
            continue
        elif run.status != RunStatus.MERGED:
            say(f"{run.name} is {'in' if run.merge_state else 'out of'} the merge queue.")
        elif is_one:
            merged = core.call(api.merges.result(run.id))
            say(f"Merged: {merged.target} is now at {merged.commit[:12]}.")
        elif run.commit:
            say(f"Merged {run.name} into {run.target} as {run.commit[:12]}.")
    if not runs and not as_json:
        say("No run is ready to merge.")


@commands.command("promote")
@run_argument
@json_option
def promote_command(run_id: str, as_json: bool) -> None:
    """Create the branch promoted/ID at a run's commit, and change nothing else."""
    branch = Client().call(api.merges.promote(run_id))
    if as_json:
        print_json({"branch": branch})
    else:
        say(branch)


@commands.command("update")
@run_argument
@click.option(
    "--from", "target", metavar="BRANCH", help="The target; by default the branch it started from."
)
@detach_option
@json_option
def update_command(run_id: str, target: str | None, detach: bool, as_json: bool) -> None:
    """Bring the target into a run's fork, give conflicts to its author, and rerun the gate."""
    core = Client()
    after = core.call(api.events.last_seq())
    run = core.call(api.runs.update(run_id, target))
    wait_and_exit(core, run, after, detach, as_json)


@commands.command("include-edits")
@run_argument
@detach_option
@json_option
def include_edits_command(run_id: str, detach: bool, as_json: bool) -> None:
    """Add what you edited in a run's fork to its change, and rerun the gate."""
    core = Client()
    after = core.call(api.events.last_seq())
    run = core.call(api.runs.include_edits(run_id))
    wait_and_exit(core, run, after, detach, as_json)
