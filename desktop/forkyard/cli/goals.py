"""The commands for goals."""

import sys
import time
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

import click

from forkyard.cli.asking import Asker
from forkyard.cli.common import (
    detach_option,
    is_interactive,
    json_option,
    only_repo_option,
    print_json,
    say,
    slow_steps,
)
from forkyard.cli.projects import offer_sandbox, ready_project
from forkyard.cli.start import budget_option, gate_options, request_from
from forkyard.cli.tables import print_table
from forkyard.lead.planning import ask_for_tasks, planning_seat, planning_state, split_into_tasks
from forkyard.ledger.store import Ledger
from forkyard.projects.opening import open_project
from forkyard.projects.permissions import permissions_of
from forkyard.projects.settings import project_settings
from forkyard.runs.commands import table
from forkyard.runs.goals import actions
from forkyard.runs.goals.branch import follow_branch
from forkyard.runs.goals.progress import goal_json, progress_of, task_summary, why_blocked
from forkyard.runs.goals.records import get_goal, goal_cost, list_goals
from forkyard.runs.goals.rules import GoalStatus, Progress
from forkyard.runs.goals.task_lists import as_toml, read_tasks, tasks_in
from forkyard.runs.goals.updates import updates_since
from forkyard.seats.events import TurnFinished
from forkyard.seats.history import past
from forkyard.settings.files import usable_settings
from forkyard.system import terminal
from forkyard.system.errors import BadInputError
from forkyard.system.supervision import Watch
from forkyard.system.text import first_line

commands = click.Group()
_POLL_SECONDS = 0.5
_goal = click.argument("goal_id", metavar="ID")
_tasks = click.option(
    "--tasks", "file", type=click.Path(path_type=Path), help="A TOML file of [[tasks]] tables."
)
_yes = click.option("--yes", is_flag=True, help="Agree to the lead's tasks without reading them.")


@commands.group("goals")
def goals_command() -> None:
    """Take a goal through many tasks to one reviewed branch."""


@goals_command.command("create")
@click.argument("prompt", metavar="TEXT")
@_tasks
@_yes
@click.option("--author", metavar="BACKEND", help="Who does the tasks that name no author.")
@click.option("--model", help="That author's model.")
@click.option("--effort", help="That author's reasoning effort.")
@gate_options
def create_command(
    file: Path | None,
    yes: bool,
    repo: Path | None,
    trust: bool,
    detach: bool,
    as_json: bool,
    **asked: Any,
) -> None:
    """Have the lead split TEXT into tasks, or take them from a file, and run them."""
    request, tasks = request_from(**asked), read_tasks(file) if file else None
    ledger = Ledger()
    project = ready_project(ledger, repo, trust, has_checks=request.checks is not None)
    if (request.permissions or permissions_of(project_settings(project))) == "ask":
        say("With the permissions ask, the goal will stop for each request of an agent.", err=True)
        if offer_sandbox(project, "--permissions sandbox"):
            request = replace(request, permissions="sandbox")
    if tasks is None:
        goal = split_into_tasks(ledger, project, request, agreed=yes)
    else:
        goal = actions.create_goal(ledger, project, request, tasks, agreed=True)
    say(f"Goal {goal.id}", err=True)
    _follow_and_exit(ledger, goal.id, detach, as_json)


@goals_command.command("list")
@only_repo_option
@json_option
def list_command(repo: Path | None, as_json: bool) -> None:
    """List the goals, newest first."""
    ledger = Ledger()
    project_id = open_project(ledger, repo).id if repo else None
    with ledger.read() as db:
        open_goals = list_goals(db, project_id, ["agreed", "paused"])
    for goal in open_goals:
        follow_branch(ledger, goal.id)
    with ledger.read() as db:
        goals = list_goals(db, project_id)
        if as_json:
            return print_json([goal_json(db, goal) for goal in goals])
        found = [progress_of(db, goal) for goal in goals]
    rows = [
        (p.goal.id, p.status, f"{len(p.merged)} of {len(p.tasks)}", first_line(p.goal.text, 60))
        for p in found
    ]
    empty = 'No goals yet. Start one with: forkyard goals create "GOAL"'
    return print_table(("Goal", "Status", "Merged", "Text"), rows, empty)


@goals_command.command("show")
@_goal
@json_option
def show_command(goal_id: str, as_json: bool) -> None:
    """Show a goal's tasks, cost and next step."""
    follow_branch(ledger := Ledger(), goal_id)
    _print(ledger, goal_id, as_json)


@goals_command.command("agree")
@_goal
@_tasks
@detach_option
@json_option
def agree_command(goal_id: str, file: Path | None, detach: bool, as_json: bool) -> None:
    """Start the proposed tasks, or those of a file in their place."""
    ledger = Ledger()
    if file:
        actions.set_tasks(ledger, goal_id, read_tasks(file))
    actions.agree(ledger, goal_id)
    _follow_and_exit(ledger, goal_id, detach, as_json)


@goals_command.command("replan")
@_goal
@click.argument("note", default="")
@detach_option
@json_option
def replan_command(goal_id: str, note: str, detach: bool, as_json: bool) -> None:
    """Have the lead propose a new list for the rest."""
    ask_for_tasks(ledger := Ledger(), goal_id, note)
    _follow_and_exit(ledger, goal_id, detach, as_json)


@goals_command.command("pause")
@_goal
@json_option
def pause_command(goal_id: str, as_json: bool) -> None:
    """Pause its agents, and start no further task."""
    actions.pause(ledger := Ledger(), goal_id)
    _print(ledger, goal_id, as_json)


@goals_command.command("resume")
@_goal
@budget_option
@detach_option
@json_option
def resume_command(goal_id: str, budget_usd: float | None, detach: bool, as_json: bool) -> None:
    """Go on with a goal, and try again its tasks that failed or were stopped."""
    actions.resume(ledger := Ledger(), goal_id, budget_usd)
    _follow_and_exit(ledger, goal_id, detach, as_json)


@goals_command.command("cancel")
@_goal
@json_option
def cancel_command(goal_id: str, as_json: bool) -> None:
    """Stop a goal and its runs. Its branch and forks are kept."""
    actions.cancel(ledger := Ledger(), goal_id)
    _print(ledger, goal_id, as_json)


@goals_command.command("skip")
@_goal
@click.argument("task")
@json_option
def skip_command(goal_id: str, task: str, as_json: bool) -> None:
    """Let the tasks after TASK go on without it."""
    actions.skip(ledger := Ledger(), goal_id, task)
    _print(ledger, goal_id, as_json)


@goals_command.command("retry")
@_goal
@click.argument("task")
@click.option("--author", metavar="BACKEND", help="Give it to another backend.")
@json_option
def retry_command(goal_id: str, task: str, author: str | None, as_json: bool) -> None:
    """Start TASK afresh."""
    actions.retry(ledger := Ledger(), goal_id, task, author)
    _print(ledger, goal_id, as_json)


@goals_command.command("merge")
@_goal
@click.option("--into", "target", metavar="BRANCH", help="By default, the branch it started from.")
@click.option("--fix", is_flag=True, help="Give a conflict or a failed check to an author.")
@click.option("--ignore-edits", is_flag=True, help="Leave out later edits in the whole's fork.")
@json_option
def merge_command(
    goal_id: str, target: str | None, fix: bool, ignore_edits: bool, as_json: bool
) -> None:
    """Merge an approved goal, as one commit for each task."""
    follow_branch(ledger := Ledger(), goal_id)
    whole = actions.reviewed_whole(_read(ledger, goal_id))
    table.MERGE.perform(ledger, whole.id, target, None, ignore_edits, slow_steps(), fix=fix)
    _print(ledger, goal_id, as_json)


def _read(ledger: Ledger, goal_id: str) -> Progress:
    with ledger.read() as db:
        return progress_of(db, get_goal(db, goal_id))


def _follow_and_exit(ledger: Ledger, goal_id: str, detach: bool, as_json: bool) -> NoReturn:
    try:
        while not detach and wait_for_goal(ledger, goal_id).status == GoalStatus.PROPOSED:
            if not (is_interactive() and _agrees(ledger, goal_id)):
                break
    except (KeyboardInterrupt, click.Abort):
        actions.cancel(ledger, goal_id)
    status = _print(ledger, goal_id, as_json)
    sys.exit(0 if detach or status in (GoalStatus.APPROVED, GoalStatus.MERGED) else 1)


def wait_for_goal(ledger: Ledger, goal_id: str, after: int | None = None) -> Progress:
    """Until the goal needs the user, or is done."""
    seq, goal = ledger.last_seq() if after is None else after, _read(ledger, goal_id).goal
    run_ids: list[str] = []
    asker = Asker(ledger, run_ids, f"lead-{goal.id}")
    watch, shown = Watch(), set[str]()
    while True:
        for problem in set(watch.problems([goal.id])) - shown:
            shown.add(problem)
            say(problem, err=True)
        with ledger.read() as db:
            is_planning = planning_state(db, goal) in ("starting", "working")
            progress = progress_of(db, get_goal(db, goal.id))
            updates = updates_since(db, goal, seq)
        for update in updates:
            seq = update.seq
            say(update.text, err=True)
        run_ids[:] = [run.id for run in progress.runs]
        asker.announce()
        if not is_planning and progress.status not in (GoalStatus.RUNNING, GoalStatus.PAUSED):
            return progress
        time.sleep(_POLL_SECONDS)


def _agrees(ledger: Ledger, goal_id: str) -> bool:
    while tasks := [t.spec for t in _read(ledger, goal_id).tasks if not (t.run or t.is_skipped)]:
        say(text := as_toml(tasks), err=True)
        terminal.discard_typed()
        choices = click.Choice(["y", "e", "n"])
        choice = click.prompt("Start these tasks? [y]es, [e]dit, [n]o", type=choices, err=True)
        if choice != "e":
            if choice == "y":
                actions.agree(ledger, goal_id)
            return bool(choice == "y")
        _edit(ledger, goal_id, text)
    return False


def _edit(ledger: Ledger, goal_id: str, text: str) -> None:
    while edited := click.edit(text, extension=".toml"):
        try:
            return actions.set_tasks(ledger, goal_id, tasks_in(Path("The list"), text := edited))
        except BadInputError as error:
            if not click.confirm(f"{error}\nEdit it again?", default=True, err=True):
                break
    return None


def _print(ledger: Ledger, goal_id: str, as_json: bool) -> GoalStatus:
    with ledger.read() as db:
        progress = progress_of(db, goal := get_goal(db, goal_id))
        if as_json:
            print_json(goal_json(db, goal))
            return progress.status
        cost = goal_cost(db, goal, usable_settings())
        turns = past(db, planning_seat(db, goal), TurnFinished, newest_first=True)
        said = next((turn.message or turn.answer for _, turn in turns), "")
    rows = [("Goal", goal.id), ("Text", goal.title), ("Status", progress.status.capitalize())]
    rows += [("", why_blocked(progress)), ("Branch", goal.branch)]
    rows += [("Cost", cost.label() if cost.usd is not None else "")]
    rows += [("Lead", "" if progress.tasks else said), ("Next", "\n".join(_next(progress)))]
    for name, text in (row for row in rows if row[1]):
        say(f"{name:8}" + text.replace("\n", "\n" + " " * 8))
    listed = [
        (t.name, task_summary(progress, t), t.run and t.run.name, ", ".join(t.after) or None)
        for t in progress.tasks
    ]
    say("")
    print_table(("Task", "Status", "Run", "After"), listed, "It has no tasks yet.")
    return progress.status


def _next(progress: Progress) -> list[str]:
    goal_id, whole = progress.goal.id, progress.whole
    match progress.status:
        case GoalStatus.PROPOSED:
            return [f"forkyard goals {'agree' if progress.tasks else 'replan'} {goal_id}"]
        case GoalStatus.APPROVED if whole:
            merge, push = f"forkyard goals merge {goal_id}", f"forkyard pull-request {whole.name}"
            return [f"forkyard diff {whole.name}", f"{merge}, or: {push}"]
        case GoalStatus.BLOCKED if stop := progress.budget_stop:
            return [f"forkyard goals resume {goal_id}{'' if stop.unpriced else ' --budget USD'}"]
        case GoalStatus.BLOCKED if progress.stuck:
            return [
                "forkyard show|reply|accept RUN",
                f"forkyard goals retry|skip {goal_id} TASK",
                f"forkyard goals replan {goal_id}",
            ]
        case GoalStatus.BLOCKED if whole:
            return table.next_in_terminal(whole)
        case GoalStatus.PAUSED | GoalStatus.CANCELLED:
            return [f"forkyard goals resume {goal_id}"]
    return []
