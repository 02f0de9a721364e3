"""A goal's four steps, and how far each got. A pure rule."""

from forkyard.api.goals import GoalSnapshot
from forkyard.api.looks import MARKS, NEEDS_YOU
from forkyard.api.values.goals import GoalStatus
from forkyard.api.values.runs import COMMITTED, RunStatus
from forkyard.ui.run.steps import AHEAD, DONE, FAILED, Mark, Step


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
