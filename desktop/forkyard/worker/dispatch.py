"""How a worker claims a run whose turn has come, and why the others wait."""

from collections.abc import Collection
from weakref import WeakKeyDictionary

from sqlalchemy import Connection, func, select

from forkyard.goals.events import StateChanged
from forkyard.goals.records import list_goals
from forkyard.ledger.envelope import USER
from forkyard.ledger.schema import events
from forkyard.ledger.store import Ledger
from forkyard.presence.events import Answered, Asked, AskWithdrawn, Continued, Paused
from forkyard.presence.pausing import all_paused
from forkyard.presence.queries import runs_waiting_for_user
from forkyard.runs.events import (
    RunClaimed,
    RunCreated,
    RunEnded,
    RunMerged,
    RunQueued,
    RunReordered,
    RunWarned,
)
from forkyard.runs.history import history_of
from forkyard.runs.queue.cancellation import cancel_marker
from forkyard.runs.queue.schedule import Schedule, schedule
from forkyard.runs.records import count_by_status, get_run, runs_with_status
from forkyard.runs.status import ACTIVE, RunStatus
from forkyard.runs.tables import runs
from forkyard.settings.files import user_settings
from forkyard.settings.schema import Settings
from forkyard.settings.toml_text import user_file
from forkyard.system import locks
from forkyard.system.errors import BadInputError
from forkyard.usage.totals import cost_today

_SCHEDULING = [
    shape.kind
    for shape in (
        *(RunCreated, RunQueued, RunReordered, RunClaimed, RunEnded, RunMerged, StateChanged),
        *(Asked, Answered, AskWithdrawn, Paused, Continued),
    )
]
_known: WeakKeyDictionary[Ledger, tuple[int, object, Schedule]] = WeakKeyDictionary()


def claim(ledger: Ledger, run_ids: Collection[str], note: str = "") -> list[str]:
    """Take for this process those runs whose turn has come, and put `note` on each."""
    if not run_ids:
        return []
    worker, claimed = locks.process_name(), []
    with ledger.write() as tx:
        for run_id, host in _schedule(tx.db, tx.now).start.items():
            if run_id not in run_ids:
                continue
            if cancel_marker(run_id).exists():  # Its cancel has yet to get the database.
                tx.append(RunEnded(status=RunStatus.CANCELLED), run_id, actor=USER)
                continue
            tx.append(RunClaimed(worker=worker, host=host), run_id)
            if note and note not in history_of(tx.db, run_id).warnings:
                tx.append(RunWarned(text=note), run_id)
            claimed.append(run_id)
    return claimed


def holds(ledger: Ledger) -> dict[str, str]:
    """Why each queued or waiting run has not started."""
    with ledger.read() as db:
        return current_schedule(ledger, db).held


def current_schedule(ledger: Ledger, db: Connection) -> Schedule:
    """The schedule, cached until its inputs change."""
    now = ledger.clock()
    workers = db.scalars(select(runs.c.worker).where(runs.c.status == RunStatus.RUNNING).distinct())
    rested = select(func.count()).where(runs.c.status == RunStatus.WAITING, runs.c.resume_at <= now)
    edited = user_file().stat().st_mtime_ns if user_file().exists() else 0
    # The minute stands for what has no event of its own, such as the day's budget.
    inputs = [sorted(filter(locks.is_alive, workers)), db.scalar(rested), edited, now // 60]
    seq, known_inputs, known = _known.get(ledger, (0, None, Schedule()))
    news = select(events.c.seq).where(events.c.seq > seq, (events.c.kind + "").in_(_SCHEDULING))
    if inputs != known_inputs or db.scalar(news.limit(1)):
        known = _schedule(db, now)
    _known[ledger] = db.scalar(select(func.max(events.c.seq))) or 0, inputs, known
    return known


def _schedule(db: Connection, now: float) -> Schedule:
    counts = count_by_status(db)
    if not (counts[RunStatus.QUEUED] or counts[RunStatus.WAITING]):
        return Schedule()
    active = runs_with_status(db, ACTIVE)
    unstarted = [run.id for run in active if run.status != RunStatus.RUNNING]
    if all_paused(db):
        return Schedule(held=dict.fromkeys(unstarted, "all agents are paused"))
    try:
        settings = user_settings()
    except BadInputError as error:
        return Schedule(held=dict.fromkeys(unstarted, str(error)))
    return schedule(
        [run for run in active if run.status != RunStatus.RUNNING or locks.is_alive(run.worker)],
        settings,
        now,
        needing_user=runs_waiting_for_user(db),
        predecessors={run.after_run: get_run(db, run.after_run) for run in active if run.after_run},
        spent_today=_spent_today(db, settings, now),
        paused_goals={goal.id for goal in list_goals(db, states=["paused"])},
    )


def _spent_today(db: Connection, settings: Settings, now: float) -> float:
    return (cost_today(db, settings, now).usd or 0) if settings.daily_budget_usd else 0
