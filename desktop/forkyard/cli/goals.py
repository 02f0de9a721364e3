"""The commands for goals."""

import sys
import time
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

import click

from forkyard import api
from forkyard.api.client import Client
from forkyard.api.values.goals import (
    GoalStatus,
    Progress,
    as_toml,
    read_tasks,
    reviewed_whole,
    task_summary,
    tasks_in,
    why_blocked,
)
from forkyard.api.values.runs import MergeOptions, table
from forkyard.cli.asking import Asker
from forkyard.cli.common import (
    detach_option,
    is_interactive,
    json_option,
    only_repo_option,
    print_json,
    say,
    scope_of,
)
from forkyard.cli.forges import issue_option, with_issue
from forkyard.cli.outcome import merge_and_wait
from forkyard.cli.projects import offer_sandbox, ready_project
from forkyard.cli.start import budget_option, gate_options, pull_request_options, request_from
from forkyard.cli.tables import print_table
from forkyard.system import terminal
from forkyard.system.errors import BadInputError
from forkyard.system.supervision import Watch
from forkyard.system.text import first_line

commands = click.Group()
_PLANNING = ("starting", "working")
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
@click.argument("prompt", metavar="[TEXT]", required=False)
@issue_option
@_tasks
@_yes
@click.option("--author", metavar="BACKEND", help="Who does the tasks that name no author.")
@click.option("--model", help="That author's model.")
@click.option("--effort", help="That author's reasoning effort.")
@pull_request_options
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
    core = Client()
    project = ready_project(core, repo, trust, has_checks=request.checks is not None)
    request = with_issue(core, project, request, asked["issue"])
    if (request.permissions or core.call(api.settings.permissions(project))) == "ask":
        say("With the permissions ask, the goal will stop for each request of an agent.", err=True)
        if offer_sandbox(core, project, "--permissions sandbox"):
            request = replace(request, permissions="sandbox")
    if tasks is None:
        goal = core.call(api.new_run.split(project, request, agreed=yes))
    else:
        goal = core.call(api.goals.create(project, request, tasks, agreed=True))
    say(f"Goal {goal.id}", err=True)
    _follow_and_exit(core, goal.id, detach, as_json)


@goals_command.command("list")
@only_repo_option
@json_option
def list_command(repo: Path | None, as_json: bool) -> None:
    """List the goals, newest first."""
    core = Client()
    project_id = scope_of(core, repo)
    found = core.call(api.goals.listed(project_id))
    if as_json:
        return print_json([core.call(api.goals.as_json(each.goal.id)) for each in found])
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
    core = Client()
    core.call(api.merges.verify_goal(goal_id))
    _print(core, goal_id, as_json)


@goals_command.command("agree")
@_goal
@_tasks
@detach_option
@json_option
def agree_command(goal_id: str, file: Path | None, detach: bool, as_json: bool) -> None:
    """Start the proposed tasks, or those of a file in their place."""
    core = Client()
    if file:
        core.call(api.goals.set_tasks(goal_id, read_tasks(file)))
    core.call(api.goals.agree(goal_id))
    _follow_and_exit(core, goal_id, detach, as_json)


@goals_command.command("replan")
@_goal
@click.argument("note", default="")
@detach_option
@json_option
def replan_command(goal_id: str, note: str, detach: bool, as_json: bool) -> None:
    """Have the lead propose a new list for the rest."""
    core = Client()
    core.call(api.goals.replan(goal_id, note))
    _follow_and_exit(core, goal_id, detach, as_json)


@goals_command.command("pause")
@_goal
@json_option
def pause_command(goal_id: str, as_json: bool) -> None:
    """Pause its agents, and start no further task."""
    core = Client()
    core.call(api.goals.pause(goal_id))
    _print(core, goal_id, as_json)


@goals_command.command("resume")
@_goal
@budget_option
@detach_option
@json_option
def resume_command(goal_id: str, budget_usd: float | None, detach: bool, as_json: bool) -> None:
    """Go on with a goal, and try again its tasks that failed or were stopped."""
    core = Client()
    core.call(api.goals.resume(goal_id, budget_usd))
    _follow_and_exit(core, goal_id, detach, as_json)


@goals_command.command("cancel")
@_goal
@json_option
def cancel_command(goal_id: str, as_json: bool) -> None:
    """Stop a goal and its runs. Its branch and forks are kept."""
    core = Client()
    core.call(api.goals.cancel(goal_id))
    _print(core, goal_id, as_json)


@goals_command.command("skip")
@_goal
@click.argument("task")
@json_option
def skip_command(goal_id: str, task: str, as_json: bool) -> None:
    """Let the tasks after TASK go on without it."""
    core = Client()
    core.call(api.goals.skip(goal_id, task))
    _print(core, goal_id, as_json)


@goals_command.command("retry")
@_goal
@click.argument("task")
@click.option("--author", metavar="BACKEND", help="Give it to another backend.")
@json_option
def retry_command(goal_id: str, task: str, author: str | None, as_json: bool) -> None:
    """Start TASK afresh."""
    core = Client()
    core.call(api.goals.retry(goal_id, task, author))
    _print(core, goal_id, as_json)


@goals_command.command("merge")
@_goal
@click.option(
    "--into", "target", metavar="BRANCH", help="The target; by default the branch it started from."
)
@click.option("--fix", is_flag=True, help="Give a conflict or a failed check to an author.")
@click.option("--ignore-edits", is_flag=True, help="Leave out later edits in the whole's fork.")
@json_option
def merge_command(
    goal_id: str, target: str | None, fix: bool, ignore_edits: bool, as_json: bool
) -> None:
    """Merge an approved goal, as one commit for each task."""
    core = Client()
    core.call(api.merges.verify_goal(goal_id))
    whole = reviewed_whole(core.call(api.goals.get(goal_id)))
    merge_and_wait(core, whole.id, MergeOptions(target, None, ignore_edits, fix))
    _print(core, goal_id, as_json)


def _follow_and_exit(core: Client, goal_id: str, detach: bool, as_json: bool) -> NoReturn:
    try:
        while not detach and wait_for_goal(core, goal_id).status == GoalStatus.PROPOSED:
            if not (is_interactive() and _agrees(core, goal_id)):
                break
    except (KeyboardInterrupt, click.Abort):
        core.call(api.goals.cancel(goal_id))
    status = _print(core, goal_id, as_json)
    sys.exit(0 if detach or status in (GoalStatus.APPROVED, GoalStatus.MERGED) else 1)


def wait_for_goal(core: Client, goal_id: str, after: int | None = None) -> Progress:
    """Wait until the goal needs the user, or is done."""
    seq = core.call(api.events.last_seq()) if after is None else after
    goal = core.call(api.goals.get(goal_id)).goal
    run_ids: list[str] = []
    asker = Asker(core, run_ids, f"lead-{goal.id}")
    watch, shown = Watch(), set[str]()
    while True:
        for problem in set(watch.problems([goal.id])) - shown:
            shown.add(problem)
            say(problem, err=True)
        progress, lead, updates = core.call(api.goals.news(goal.id, seq))
        is_planning = lead in _PLANNING
        for update in updates:
            seq = update.seq
            say(update.text, err=True)
        run_ids[:] = [run.id for run in progress.runs]
        asker.announce()
        if not is_planning and progress.status not in (GoalStatus.RUNNING, GoalStatus.PAUSED):
            return progress
        time.sleep(_POLL_SECONDS)


def _agrees(core: Client, goal_id: str) -> bool:
    while tasks := [
        t.spec for t in core.call(api.goals.get(goal_id)).tasks if not (t.run or t.is_skipped)
    ]:
        say(text := as_toml(tasks), err=True)
        terminal.discard_typed()
        choices = click.Choice(["y", "e", "n"])
        choice = click.prompt("Start these tasks? [y]es, [e]dit, [n]o", type=choices, err=True)
        if choice != "e":
            if choice == "y":
                core.call(api.goals.agree(goal_id))
            return bool(choice == "y")
        _edit(core, goal_id, text)
    return False


def _edit(core: Client, goal_id: str, text: str) -> None:
    while edited := click.edit(text, extension=".toml"):
        try:
            return core.call(
                api.goals.set_tasks(goal_id, tasks_in(Path("The list"), text := edited))
            )
        except BadInputError as error:
            if not click.confirm(f"{error}\nEdit it again?", default=True, err=True):
                break
    return None


def _print(core: Client, goal_id: str, as_json: bool) -> GoalStatus:
    progress, cost, lead, said = core.call(api.goals.outcome(goal_id))
    goal = progress.goal
    if as_json:
        print_json(core.call(api.goals.as_json(goal.id)))
        return progress.status
    rows = [("Goal", goal.id), ("Text", goal.title), ("Status", progress.status.capitalize())]
    detail = why_blocked(progress) or core.call(api.goals.late_commits(goal.id))
    rows += [("", detail), ("Branch", goal.branch)]
    rows += [("Cost", cost.label() if cost.usd is not None else "")]
    if lead in _PLANNING:
        rows += [("Lead", "It is splitting the goal into tasks.")]
        rows += [("Next", f"forkyard goals show {goal.id}")]
    else:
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
        case GoalStatus.APPROVED if whole and whole.pull_state:
            return [f"forkyard pull-requests show {whole.name}"]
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
