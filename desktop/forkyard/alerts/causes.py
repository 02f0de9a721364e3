"""What is worth an alert. Events say which topics to look at, and a topic's state says the rest.

A topic is "run:ID", "goal:ID", "schedule:NAME", "pull:ID" for a run's new pull request, or "ask:ID"
for the requests of a run, a goal or an outside agent.
"""

import re
from dataclasses import replace
from pathlib import Path

from sqlalchemy import Connection, select

from forkyard.alerts.message import Alert
from forkyard.goals.events import StateChanged
from forkyard.goals.progress import goal_summary, progress_of
from forkyard.goals.records import get_goal
from forkyard.goals.rules import GoalStatus, Progress
from forkyard.lead.planning import planning_seat, planning_state
from forkyard.ledger.envelope import USER
from forkyard.ledger.queries import Stored, read_events
from forkyard.presence.asks import open_asks
from forkyard.presence.events import Asked
from forkyard.projects.tables import projects
from forkyard.runs import wording
from forkyard.runs.events import RunEnded, RunMerged, RunPublished
from forkyard.runs.events.merges import MergeLeft
from forkyard.runs.events.pull_requests import PullAsked, PullDropped, PullOpened, PullStands
from forkyard.runs.history import why_it_left
from forkyard.runs.records import Run, get_run
from forkyard.runs.status import MERGEABLE, Reason, RunStatus
from forkyard.runs.tables import runs
from forkyard.schedules.actions import defined
from forkyard.schedules.events import (
    ScheduleEvent,
    ScheduleFired,
    SchedulePaused,
    ScheduleRemoved,
    ScheduleResumed,
    subject_of,
)
from forkyard.schedules.records import is_quiet
from forkyard.seats.events import SeatHeld
from forkyard.seats.records import find_seat

_OF_SCHEDULES = [ScheduleFired.kind, SchedulePaused.kind]
KINDS = [shape.kind for shape in (Asked, RunEnded, RunMerged, MergeLeft, PullStands, StateChanged)]
KINDS += [PullOpened.kind, PullDropped.kind, SeatHeld.kind, *_OF_SCHEDULES]
_READY = "Ready to merge"


def topic_of(db: Connection, stored: Stored) -> str | None:
    """None for what the user did, which is no news to them."""
    subject = stored.envelope.subject
    if stored.envelope.actor == USER:
        return None
    match stored.decode():
        case Asked(run_id=run_id):
            return f"ask:{_goal_of(db, run_id) or run_id or subject}"
        case StateChanged():
            return f"goal:{subject}"
        case SeatHeld(holder=holder):  # A goal's lead may have left without proposing.
            seat = None if holder else find_seat(db, subject)
            return f"goal:{seat.goal_id}" if seat and seat.goal_id else None
        case PullOpened():
            return f"pull:{subject}"
        case ScheduleEvent():
            return subject
    return f"goal:{goal_id}" if (goal_id := _goal_of(db, subject)) else f"run:{subject}"


def alert_about(db: Connection, topic: str) -> Alert | None:
    """What stands now. An alert that waited is not sent once its cause is gone."""
    kind, _, subject = topic.partition(":")
    match kind:
        case "ask":
            return _about_asks(db, subject)
        case "goal":
            return _about_goal(db, progress_of(db, get_goal(db, subject)))
        case "pull":
            return _about_new_pull(db, get_run(db, subject))
        case "schedule":
            return _about_schedule(db, subject)
    return _about_run(db, get_run(db, subject))


def _about_new_pull(db: Connection, run: Run) -> Alert | None:
    """One that Forkyard opened by itself. No forge tells people of their own pull requests."""
    asked, link = _last(db, run.id, PullAsked.kind), _link_of(db, run)
    if not (run.is_in_review and asked) or asked.envelope.actor == USER:
        return None
    project, state = _name_of(db, run.project_id), "Its pull request is open"
    return Alert(project, run.title, state, str(asked.envelope.seq), run.id, run.goal_id, link)


def _about_schedule(db: Connection, name: str) -> Alert | None:
    kinds = (*_OF_SCHEDULES, ScheduleResumed.kind, ScheduleRemoved.kind)
    last = _last(db, subject_of(name), *kinds)
    match last and last.decode():
        case SchedulePaused(problem=str()):
            state = "Paused · it keeps failing"
        case ScheduleFired(problem=str()):
            state = "Failed · its run could not start"
        case _:
            return None
    assert last
    project = Path(settings.project).name if (settings := defined().get(name)) else ""
    return Alert(project, f"The schedule {name}", state, str(last.envelope.seq))


def _about_asks(db: Connection, subject: str) -> Alert | None:
    """Only the oldest counts: whoever comes for it sees the others."""
    for ask in open_asks(db):
        if ((goal_id := _goal_of(db, ask.run_id)) or ask.run_id or ask.agent) == subject:
            title = get_run(db, ask.run_id).title if ask.run_id else ask.agent
            state = f"Needs you · {'a question' if ask.kind == 'question' else 'a permission'}"
            return Alert(_name_of(db, ask.project_id), title, state, ask.id, ask.run_id, goal_id)
    return None


def _about_run(db: Connection, run: Run) -> Alert | None:
    is_over = run.archived or run.status in (RunStatus.CANCELLED, RunStatus.MERGED)
    if is_over or run.is_active or run.merge_state or _waits_for_others(run) or is_quiet(db, run):
        return None
    project, cause = _name_of(db, run.project_id), f"{_last_ending(db, run)}{_pull_cause(run)}"
    return Alert(project, run.title, _state_of(db, run), cause, run.id, link=_link_of(db, run))


def _waits_for_others(run: Run) -> bool:
    return bool(run.pull_state) and run.status in MERGEABLE and not run.pull_needs_you


def _pull_cause(run: Run | None) -> str:
    return f" {run.pull_words}" if run and run.pull_state and run.status in MERGEABLE else ""


def _state_of(db: Connection, run: Run) -> str:
    if run.status in MERGEABLE and run.pull_state:
        return f"Needs you · {wording.summary(run)}"
    if run.status in MERGEABLE:
        left = why_it_left(db, run.id)
        return "Needs you · not merged" if left and left.why != "withdrawn" else _READY
    if run.reason == Reason.CHECKS_FAILED:  # A check's name may be its command.
        return f"{run.status.capitalize()} · checks failed"
    return wording.summary(run)


def _about_goal(db: Connection, progress: Progress) -> Alert | None:
    goal, whole, status = progress.goal, progress.whole, progress.status
    # The first task to get stuck speaks for all, also once the rest of the goal has stopped.
    stuck = [_last_ending(db, task.run) for task in progress.stuck if task.run]
    changed = _last(db, goal.id, StateChanged.kind)
    cause = changed.envelope.seq if changed else 0
    if status == GoalStatus.PROPOSED and progress.tasks:
        state = f"Needs you · {goal_summary(progress)}"
    elif status == GoalStatus.PROPOSED and planning_state(db, goal) in ("idle", "stalled"):
        left = _last(db, planning_seat(db, goal), SeatHeld.kind)
        state, cause = "Needs you · its lead proposed no tasks", left.envelope.seq if left else 0
    elif status == GoalStatus.MERGED and goal.task_plan.merge:
        state, cause = "Merged", 0
    elif (
        status == GoalStatus.APPROVED
        and whole
        and not (whole.merge_state or _waits_for_others(whole))
    ):
        state, cause = _state_of(db, whole), _last_ending(db, whole)
    elif status == GoalStatus.BLOCKED or (status == GoalStatus.RUNNING and stuck):
        state = f"Needs you · {'over budget' if progress.budget_stop else goal_summary(progress)}"
        cause = min(stuck, default=_last_ending(db, whole) if whole else cause)
    else:
        return None
    alert = Alert(
        _name_of(db, goal.project_id),
        goal.title,
        state,
        f"{cause}{_pull_cause(whole)}",
        goal_id=goal.id,
    )
    return replace(alert, link=_link_of(db, whole)) if whole else alert


def _last_ending(db: Connection, run: Run) -> int:
    last = _last(db, run.id, RunEnded.kind, MergeLeft.kind)
    return last.envelope.seq if last else 0


def _link_of(db: Connection, run: Run) -> str | None:
    last = _last(db, run.id, RunPublished.kind, PullOpened.kind)
    event = last.decode() if last else None
    url = event.url if isinstance(event, RunPublished | PullOpened) else None
    return url if url and re.fullmatch(r"https?://[^\s@<>?]+", url) else None


def _last(db: Connection, subject: str, *kinds: str) -> Stored | None:
    found = read_events(db, subjects=[subject], kinds=kinds, newest_first=True, limit=1)
    return found[0] if found else None


def _goal_of(db: Connection, run_id: str | None) -> str | None:
    goal_id: str | None = db.scalar(select(runs.c.goal_id).where(runs.c.id == run_id))
    return goal_id


def _name_of(db: Connection, project_id: str | None) -> str:
    return db.scalar(select(projects.c.name).where(projects.c.id == project_id)) or ""
