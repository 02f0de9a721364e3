"""Runs and goals, sorted by what they need of the user."""

from collections.abc import Collection, Sequence, Sized
from dataclasses import dataclass
from enum import StrEnum
from itertools import pairwise

from sqlalchemy import ColumnElement, Connection, func, or_, select

from forkyard.goals.events import State
from forkyard.goals.progress import progress_of
from forkyard.goals.records import goal_cost, list_goals
from forkyard.goals.rules import GoalStatus, Progress
from forkyard.presence.asks import open_asks
from forkyard.runs.history import remarks_of
from forkyard.runs.records import Run, runs_where
from forkyard.runs.status import ACTIVE, MERGEABLE, PullState, RunStatus
from forkyard.runs.tables import merge_queue, refused_merges, runs
from forkyard.settings.schema import Settings
from forkyard.system.text import plural
from forkyard.usage.amounts import Cost

COUNTED_AT_MOST = 1000
_ENDED_GOALS_SHOWN = 10
_GOING: tuple[State, ...] = ("proposed", "agreed", "paused")


class Section(StrEnum):
    NEEDS_YOU = "Needs you"
    READY = "Ready to merge"
    WORKING = "Working"
    IN_REVIEW = "In review"
    WAITING = "Waiting"
    DONE = "Done"


_STOPPED = (RunStatus.ESCALATED, RunStatus.REJECTED, RunStatus.FAILED, RunStatus.UNFINISHED)
_IS_UNREAD = func.coalesce(runs.c.seen_at, 0) < runs.c.ended_at
_IS_OWN = runs.c.origin == "forkyard"
_IS_MERGING = runs.c.id.in_(select(merge_queue.c.run_id))
_WAS_REFUSED = runs.c.id.in_(select(refused_merges.c.run_id))
# A subquery, as SQLite would otherwise walk all runs for their order.
_HAS_PULL = runs.c.position.in_(
    select(runs.c.position).where(runs.c.pull_state.is_not(None)).correlate(None)
)
_WAS_ANSWERED = _HAS_PULL & (runs.c.pull_state == PullState.THEIRS) & ~runs.c.pull_needs_you
_AWAITS_READING = (runs.c.status == RunStatus.ANSWERED) & (runs.c.planning | _IS_UNREAD)


@dataclass(frozen=True)
class InboxRow:
    """A section's heading, a goal, or a run. A run with a `goal` too is one of its tasks."""

    section: Section | None = None
    count: int = 0
    run: Run | None = None
    goal: Progress | None = None
    cost: Cost | None = None
    remarks: str = ""  # Its findings and notes, counted.
    project: str = ""  # Its project's name, in a list of several projects.

    @property
    def key(self) -> str:
        return self.run.id if self.run else self.goal.goal.id if self.goal else str(self.section)

    @property
    def project_id(self) -> str | None:
        return self.run.project_id if self.run else self.goal.goal.project_id if self.goal else None

    @property
    def title(self) -> str:
        return self.run.title if self.run else self.goal.goal.title if self.goal else self.key


def inbox_rows(
    db: Connection, project_id: str | None, folded: Collection[str], settings: Settings, limit: int
) -> list[InboxRow]:
    """The first `limit` rows. No section is read further than that."""
    asking = {ask.run_id for ask in open_asks(db) if ask.run_id}
    goals = _goals(db, project_id)
    rows: list[InboxRow] = []
    for section in Section:
        own_goals = [goal for goal in goals if section_of(goal, asking) == section]
        parts = [_listed(project_id) & each for each in _conditions(section, asking)]
        count = len(own_goals) + sum(_count(db, each) for each in parts)
        rows += [InboxRow(section, count)] if count else []
        if section in folded or len(rows) >= limit:
            continue
        for goal in own_goals:
            rows.append(InboxRow(goal=goal, cost=goal_cost(db, goal.goal, settings)))
            if section in (Section.NEEDS_YOU, Section.WORKING):
                rows += [InboxRow(run=run, goal=goal) for run in goal.runs]
        rows += [run_row(db, run) for run in _newest(db, parts, limit - len(rows))]
    return rows[:limit]


def run_row(db: Connection, run: Run) -> InboxRow:
    if run.is_active or not run.tree or run.status == RunStatus.MERGED:
        return InboxRow(run=run)
    history = remarks_of(db, run.id)
    return InboxRow(
        run=run, remarks=remark_counts(history.findings(run.tree), history.notes(run.tree))
    )


def remark_counts(findings: Sized, notes: Sized) -> str:
    counts = {"finding": len(findings), "note": len(notes)}
    return " · ".join(plural(count, noun) for noun, count in counts.items() if count)


def section_of(progress: Progress, asking: Collection[str]) -> Section:
    match progress.status:
        case GoalStatus.MERGED | GoalStatus.CANCELLED:
            return Section.DONE
        case GoalStatus.APPROVED if progress.whole and progress.whole.merge_state:
            return Section.WORKING
        case GoalStatus.APPROVED if progress.whole and progress.whole.pull_state:
            return Section.NEEDS_YOU if progress.whole.pull_needs_you else Section.IN_REVIEW
        case GoalStatus.APPROVED:
            is_refused = progress.whole and progress.whole.merge_refusal
            return Section.NEEDS_YOU if is_refused else Section.READY
        case GoalStatus.PROPOSED if not progress.tasks:
            return Section.WORKING
        case GoalStatus.PROPOSED | GoalStatus.BLOCKED:
            return Section.NEEDS_YOU
    is_held = progress.stuck or any(run.id in asking for run in progress.runs)
    return Section.NEEDS_YOU if is_held else Section.WORKING


def unfinished_goals(db: Connection) -> list[Progress]:
    return [progress_of(db, goal) for goal in list_goals(db, None, _GOING)]


def section_rows(
    db: Connection,
    unfinished: Sequence[Progress],
    project_id: str | None,
    section: Section,
    limit: int,
) -> tuple[int, list[Progress], list[Run]]:
    """The number in a section's heading, its goals, and its newest runs."""
    asking = {ask.run_id for ask in open_asks(db) if ask.run_id}
    listed = (each for each in unfinished if project_id in (None, each.goal.project_id))
    goals = [goal for goal in listed if section_of(goal, asking) == section]
    parts = [_listed(project_id) & each for each in _conditions(section, asking)]
    return len(goals) + sum(_count(db, each) for each in parts), goals, _newest(db, parts, limit)


def mergeable_runs(db: Connection, project_id: str | None, limit: int) -> list[Run]:
    """The newest that are ready to merge, or whose merge was refused."""
    listed = _listed(project_id) & _IS_OWN & ~_IS_MERGING & ~_HAS_PULL
    return _newest(db, [listed & (runs.c.status == each) for each in MERGEABLE], limit)


def _listed(project_id: str | None) -> ColumnElement[bool]:
    # Adding "" rules out a column's index, so that SQLite walks that of the status.
    listed = ~runs.c.archived & (runs.c.goal_id + "").is_(None)
    return listed & (runs.c.project_id + "" == project_id) if project_id else listed


def _conditions(section: Section, asking: Collection[str]) -> list[ColumnElement[bool]]:
    """One for each status, as its index gives the newest first."""
    status, asks = runs.c.status, runs.c.id.in_(asking)
    is_out = _HAS_PULL & (status + "").in_(MERGEABLE) & ~_IS_MERGING & ~_WAS_REFUSED
    match section:
        case Section.NEEDS_YOU:
            stopped = [
                _IS_OWN & ~_WAS_ANSWERED & each
                for each in (_AWAITS_READING, *(status == s for s in _STOPPED))
            ]
            refused = _WAS_REFUSED & (status + "").in_(MERGEABLE)
            return [asks & status.in_(ACTIVE), refused, is_out & runs.c.pull_needs_you, *stopped]
        case Section.READY:
            is_free = _IS_OWN & ~_IS_MERGING & ~_WAS_REFUSED & ~_HAS_PULL
            return [(status == each) & is_free for each in MERGEABLE]
        case Section.WORKING:
            merging = _IS_MERGING & (status + "").in_(MERGEABLE)
            going = (RunStatus.QUEUED, RunStatus.RUNNING)
            return [merging, *((status == each) & ~asks for each in going)]
        case Section.IN_REVIEW:
            return [is_out & ~runs.c.pull_needs_you & ~_WAS_ANSWERED]
        case Section.WAITING:
            return [(status == RunStatus.WAITING) & ~asks]
    over = (RunStatus.MERGED, RunStatus.CANCELLED)
    read = (status == RunStatus.ANSWERED) & ~_AWAITS_READING
    imported = ~_IS_OWN & status.not_in([*over, *ACTIVE])
    own = (_IS_OWN & each for each in (read, _has_unknown_status()))
    reviewed = _WAS_ANSWERED & (status + "").in_([*MERGEABLE, *_STOPPED])
    return [*(status == each for each in over), imported, reviewed, *own]


def _has_unknown_status() -> ColumnElement[bool]:
    """Asks for the gaps between the known ones, as NOT IN would read every run."""
    status, known = runs.c.status, sorted(RunStatus)
    gaps = ((status > low) & (status < high) for low, high in pairwise(known))
    found = select(runs.c.position).where(or_(status < known[0], *gaps, status > known[-1]))
    return runs.c.position.in_(found.correlate(None))


def _newest(db: Connection, parts: Sequence[ColumnElement[bool]], limit: int) -> list[Run]:
    if limit <= 0:
        return []
    newest = select(runs.c.position).order_by(runs.c.position.desc()).limit(limit)
    found = sorted(position for each in parts for position in db.scalars(newest.where(each)))
    chosen = runs_where(db, runs.c.position.in_(found[-limit:]))
    return sorted(chosen, key=lambda run: -run.position)


def _count(db: Connection, condition: ColumnElement[bool]) -> int:
    some = select(runs.c.position).where(condition).limit(COUNTED_AT_MOST).subquery()
    return db.scalar(select(func.count()).select_from(some)) or 0


def _goals(db: Connection, project_id: str | None) -> list[Progress]:
    going = list_goals(db, project_id, _GOING)
    ended = list_goals(db, project_id, ["merged", "cancelled"])[:_ENDED_GOALS_SHOWN]
    return [progress_of(db, goal) for goal in (*going, *ended)]
