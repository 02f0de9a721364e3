"""Reading a goal, and steering it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection

from forkyard.api.requests import request
from forkyard.goals import actions
from forkyard.goals.branch import follow_branch, left_behind
from forkyard.goals.events import TaskSpec
from forkyard.goals.progress import goal_json, progress_of
from forkyard.goals.records import get_goal, goal_cost, list_goals
from forkyard.goals.rules import Progress, is_merged
from forkyard.goals.updates import Update, updates_since
from forkyard.lead.planning import ask_for_tasks, planning_seat, planning_state
from forkyard.lead.seat import LeadState
from forkyard.ledger.store import Ledger
from forkyard.presence.asks import OpenAsk, open_asks
from forkyard.projects.registry import Project, get_project
from forkyard.runs.history import why_it_left
from forkyard.seats.events import TurnFinished
from forkyard.seats.history import past
from forkyard.seats.records import find_seat
from forkyard.settings.files import usable_settings
from forkyard.system.errors import BadInputError, ForkyardError
from forkyard.usage.amounts import Cost


@dataclass(frozen=True)
class GoalSnapshot:
    progress: Progress
    cost: Cost
    updates: list[Update]
    lead_seat: str
    lead: LeadState
    asks: list[OpenAsk]
    repository: Path
    tip: str | None
    not_merged: str  # Why the whole left the merge queue, or what its branch got after the merge.


agree = request(actions.agree)
pause = request(actions.pause)
resume = request(actions.resume)
cancel = request(actions.cancel)
skip = request(actions.skip)
retry = request(actions.retry)
mark_seen = request(actions.mark_seen)
replan = request(ask_for_tasks)
create = request(actions.create_goal)
set_tasks = request(actions.set_tasks)


@request
def project_of(db: Connection, goal_id: str) -> Project:
    return get_project(db, get_goal(db, goal_id).project_id)


@request
def snapshot(ledger: Ledger, goal_id: str, seen: int | None) -> GoalSnapshot:
    """`seen` is where the updates start, if not where the user last looked."""
    with ledger.read() as db:
        goal = get_goal(db, goal_id)
        progress, git = progress_of(db, goal), get_project(db, goal.project_id).git()
        seat = find_seat(db, seat_id := planning_seat(db, goal))
        runs = {run.id for run in progress.runs}
        whole = progress.whole
        left = why_it_left(db, whole.id) if whole and not is_merged(whole) else None
        return GoalSnapshot(
            progress,
            goal_cost(db, goal, usable_settings()),
            updates_since(db, goal, goal.seen_seq if seen is None else seen),
            seat_id,
            planning_state(db, goal),
            [
                ask
                for ask in open_asks(db)
                if ask.run_id in runs or (seat and ask.agent == seat.agent)
            ],
            Path(git.folder),
            git.commit_of(f"refs/heads/{goal.branch}"),
            left.detail if left and left.why != "withdrawn" else left_behind(db, progress),
        )


@request
def replace_task(ledger: Ledger, goal_id: str, name: str | None, new: TaskSpec | None) -> None:
    """Add, change or drop a task that has not started. Its dependents then take its place."""
    with ledger.read() as db:
        progress = progress_of(db, get_goal(db, goal_id))
    old = actions.task_named(progress, name) if name else None
    if old and (old.run or old.is_skipped):
        raise ForkyardError(f"“{name}” has started meanwhile.")
    instead = (new.name,) if new else old.after if old else ()
    tasks = []
    for task in progress.tasks:
        if task is old:
            tasks += [new] if new else []
        elif not (task.run or task.is_skipped):
            after = (
                each for before in task.after for each in (instead if before == name else [before])
            )
            tasks.append(task.spec.model_copy(update={"after": tuple(dict.fromkeys(after))}))
    actions.set_tasks(ledger, goal_id, [*tasks, new] if new and not old else tasks)


@request
def tell_lead(ledger: Ledger, goal_id: str, text: str, attachments: Sequence[Path]) -> None:
    if attachments:
        raise BadInputError("The lead of a goal takes no attachment.")
    ask_for_tasks(ledger, goal_id, text)


@request
def listed(ledger: Ledger, project_id: str | None) -> list[Progress]:
    with ledger.read() as db:
        going = list_goals(db, project_id, ["agreed", "paused"])
    for goal in going:
        follow_branch(ledger, goal.id)
    with ledger.read() as db:
        return [progress_of(db, goal) for goal in list_goals(db, project_id)]


@request
def get(db: Connection, goal_id: str) -> Progress:
    return progress_of(db, get_goal(db, goal_id))


@request
def as_json(db: Connection, goal_id: str) -> dict[str, object]:
    """The goal, in the form that docs/cli.md describes."""
    return goal_json(db, get_goal(db, goal_id))


@request
def late_commits(db: Connection, goal_id: str) -> str:
    return left_behind(db, progress_of(db, get_goal(db, goal_id)))


@request
def news(db: Connection, goal_id: str, after: int) -> tuple[Progress, LeadState, list[Update]]:
    goal = get_goal(db, goal_id)
    return progress_of(db, goal), planning_state(db, goal), updates_since(db, goal, after)


@request
def outcome(db: Connection, goal_id: str) -> tuple[Progress, Cost, LeadState, str]:
    """The goal with its cost, and its lead's state and last message."""
    goal = get_goal(db, goal_id)
    turns = past(db, planning_seat(db, goal), TurnFinished, newest_first=True)
    said = next((turn.message or turn.answer for _, turn in turns), "")
    return (
        progress_of(db, goal),
        goal_cost(db, goal, usable_settings()),
        planning_state(db, goal),
        said,
    )
