"""Starts workers for queued runs, and lets each claim its run."""

import os
from collections.abc import Collection
from contextlib import suppress
from weakref import WeakKeyDictionary

import psutil
from sqlalchemy import Connection, func, select

from forkyard.ledger.envelope import USER
from forkyard.ledger.schema import events
from forkyard.ledger.store import Ledger, Transaction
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
    WorkerStarted,
)
from forkyard.runs.goals.events import StateChanged
from forkyard.runs.goals.progress import agreed_goals, progress_of
from forkyard.runs.goals.records import list_goals
from forkyard.runs.merging.entries import unattended_merge_queues
from forkyard.runs.queue.schedule import Schedule, schedule
from forkyard.runs.records import Run, count_by_status, get_run, runs_where, runs_with_status
from forkyard.runs.status import ACTIVE, RunStatus
from forkyard.runs.tables import runs
from forkyard.settings.files import user_settings
from forkyard.settings.schema import Settings
from forkyard.settings.toml_text import user_file
from forkyard.system import locks
from forkyard.system.drivers import ensure_driver
from forkyard.system.errors import BadInputError, ForkyardError
from forkyard.system.launcher import start_detached
from forkyard.system.processes import is_running
from forkyard.usage.totals import cost_today

QUEUE_LIMIT = 1000
_SCHEDULING = [
    shape.kind
    for shape in (
        *(RunCreated, RunQueued, RunReordered, RunClaimed, RunEnded, RunMerged, StateChanged),
        *(Asked, Answered, AskWithdrawn, Paused, Continued),
    )
]
_known: WeakKeyDictionary[Ledger, tuple[int, object, Schedule]] = WeakKeyDictionary()


def check_room(db: Connection, more: int = 1) -> None:
    if count_by_status(db, [RunStatus.QUEUED])[RunStatus.QUEUED] + more > QUEUE_LIMIT:
        raise ForkyardError(
            f"The queue is at its limit of {QUEUE_LIMIT:,} runs. Cancel some first."
        )


def dispatch(ledger: Ledger) -> None:
    """See that a worker is on its way for each run, goal and merge that can go on."""
    with ledger.read() as db:
        for project_id in unattended_merge_queues(db):
            ensure_driver(f"merge-worker-{project_id}", "merge-worker", project_id)
        projects = {run.project_id for run in unattended(db, current_schedule(ledger, db))}
        for goal in agreed_goals(db):
            is_served = locks.is_held(shared_worker_name(goal.project_id))
            if not is_served and progress_of(db, goal).has_next_step:
                projects.add(goal.project_id)
    for project_id in filter(None, projects):
        ensure_driver(shared_worker_name(project_id), "shared-worker", project_id)


def shared_worker_name(project_id: str) -> str:
    return f"shared-worker-{project_id}"


def dispatch_in(tx: Transaction, run_ids: Collection[str]) -> None:
    """Give each of these that can start at once a worker with this process's environment."""
    for run in unattended(tx.db, _schedule(tx.db, tx.now), run_ids) if run_ids else ():
        note_starter(tx, run.id, start_detached("worker", run.id).pid)


def hand_to_worker(ledger: Ledger, run_id: str) -> None:
    """For a run that this process was about to claim itself."""
    with ledger.write() as tx:
        note_starter(tx, run_id, start_detached("worker", run_id).pid)


def note_starter(tx: Transaction, run_id: str, pid: int | None = None) -> None:
    """Record the process, by default this one, that will claim the run when its turn comes."""
    with suppress(psutil.Error):
        process = psutil.Process(pid or os.getpid())
        tx.append(WorkerStarted(pid=process.pid, started=process.create_time()), run_id)


def claim(ledger: Ledger, run_ids: Collection[str]) -> list[str]:
    """Take for this process those runs whose turn has come."""
    with ledger.read() as db:
        if current_schedule(ledger, db).start.keys().isdisjoint(run_ids):
            return []
    worker = locks.process_name()
    with ledger.write() as tx:
        start = _schedule(tx.db, tx.now).start
        claimed = [run_id for run_id in start if run_id in run_ids]
        for run_id in claimed:
            tx.append(RunClaimed(worker=worker, host=start[run_id]), run_id)
        return claimed


def holds(ledger: Ledger) -> dict[str, str]:
    """Why each queued or waiting run has not started."""
    with ledger.read() as db:
        return current_schedule(ledger, db).held


def move_in_queue(ledger: Ledger, run_id: str, before: str | None) -> None:
    """Put a queued run ahead of another, or with None at the end."""
    with ledger.write() as tx:
        moved = get_run(tx.db, run_id)
        others = [run for run in runs_with_status(tx.db, [RunStatus.QUEUED]) if run.id != moved.id]
        ahead_of = get_run(tx.db, before) if before else None
        if moved.status != RunStatus.QUEUED or (ahead_of and ahead_of.status != RunStatus.QUEUED):
            raise BadInputError("Only queued runs have a place in the queue.")
        if not others or ahead_of == moved:
            return
        orders = [others[0].queue_order - 1, *(run.queue_order for run in others)]
        orders.append(orders[-1] + 1)
        place = others.index(ahead_of) if ahead_of else len(others)
        middle = (orders[place] + orders[place + 1]) / 2
        tx.append(RunReordered(queue_order=middle), moved.id, actor=USER)
    dispatch(ledger)


def unattended(db: Connection, found: Schedule, among: Collection[str] | None = None) -> list[Run]:
    """The runs that may start, and that no other process is about to claim."""
    ids = [run_id for run_id in found.start if among is None or run_id in among]
    return (
        [run for run in runs_where(db, runs.c.id.in_(ids)) if not _has_starter(run)] if ids else []
    )


def current_schedule(ledger: Ledger, db: Connection) -> Schedule:
    """For those who ask again and again. It is worked out anew only if its inputs have changed."""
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


def _has_starter(run: Run) -> bool:
    # A wrong no costs one spare process: only one can claim the run.
    try:
        process = psutil.Process(run.starter_pid or -1)
        return abs(process.create_time() - (run.starter_started or 0)) < 2 and is_running(process)
    except (psutil.Error, ValueError):
        return False
