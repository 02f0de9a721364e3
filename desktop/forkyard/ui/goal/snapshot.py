"""All that the window shows of one goal, read in one go, and its four steps."""

from dataclasses import dataclass
from pathlib import Path

from forkyard.lead.planning import planning_seat, planning_state
from forkyard.lead.seat import LeadState
from forkyard.ledger.store import Ledger
from forkyard.presence.asks import OpenAsk, open_asks
from forkyard.projects.registry import get_project
from forkyard.runs.goals.progress import progress_of
from forkyard.runs.goals.records import get_goal, goal_cost
from forkyard.runs.goals.rules import GoalStatus, Progress
from forkyard.runs.goals.updates import Update, updates_since
from forkyard.runs.history import why_it_left
from forkyard.runs.status import COMMITTED, RunStatus
from forkyard.seats.records import find_seat
from forkyard.settings.schema import Settings
from forkyard.ui.run.looks import MARKS, NEEDS_YOU
from forkyard.ui.run.steps import AHEAD, DONE, FAILED, Mark, Step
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
    not_merged: str  # Why the whole left the merge queue.


def read_goal(ledger: Ledger, goal_id: str, settings: Settings, seen: int | None) -> GoalSnapshot:
    """`seen` is where the updates start, if not where the user last looked."""
    with ledger.read() as db:
        goal = get_goal(db, goal_id)
        progress, git = progress_of(db, goal), get_project(db, goal.project_id).git()
        seat = find_seat(db, seat_id := planning_seat(db, goal))
        runs = {run.id for run in progress.runs}
        left = why_it_left(db, progress.whole.id) if progress.whole else None
        return GoalSnapshot(
            progress,
            goal_cost(db, goal, settings),
            updates_since(db, goal, goal.seen_seq if seen is None else seen),
            seat_id,
            planning_state(db, goal, ledger.clock()),
            [
                ask
                for ask in open_asks(db)
                if ask.run_id in runs or (seat and ask.agent == seat.agent)
            ],
            Path(git.folder),
            git.commit_of(f"refs/heads/{goal.branch}"),
            left.detail if left and left.why != "withdrawn" else "",
        )


def goal_steps(snapshot: GoalSnapshot) -> list[Step]:
    progress, working = snapshot.progress, MARKS[RunStatus.RUNNING]
    status, whole = progress.status, progress.whole
    if status == GoalStatus.PROPOSED:
        is_planning = snapshot.lead in ("starting", "working")
        listed = (
            Step("The lead is planning", working)
            if is_planning
            else Step("Agree to the tasks", NEEDS_YOU)
        )
    else:
        listed = Step("Tasks agreed", DONE)
    marks: dict[GoalStatus, Mark] = {
        GoalStatus.PROPOSED: AHEAD,
        GoalStatus.BLOCKED: NEEDS_YOU,
        GoalStatus.PAUSED: ("pause", "warn"),
        GoalStatus.CANCELLED: MARKS[RunStatus.CANCELLED],
    }
    is_built = bool(progress.tasks) and len(progress.done) == len(progress.tasks)
    merged = f"{len(progress.merged)} of {len(progress.tasks)} merged" if progress.tasks else ""
    reviewed = AHEAD
    if whole:
        reviewed = (
            DONE
            if whole.status in COMMITTED
            else FAILED
            if whole.status == RunStatus.REJECTED
            else MARKS[whole.status]
        )
    last = {
        GoalStatus.MERGED: DONE,
        GoalStatus.APPROVED: working if whole and whole.merge_state else NEEDS_YOU,
    }
    return [
        listed,
        Step("Building", DONE if is_built else marks.get(status, working), merged),
        Step("Review of the whole", reviewed, (whole and whole.reviewer) or ""),
        Step("Your merge", last.get(status, AHEAD)),
    ]
