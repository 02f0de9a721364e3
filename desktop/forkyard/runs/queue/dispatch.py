"""Starts workers for queued runs, and lets each claim its run."""

import os
from contextlib import suppress

import psutil
from sqlalchemy import Connection

from forkyard.ledger.envelope import USER
from forkyard.ledger.store import Ledger, Transaction
from forkyard.presence.pausing import all_paused
from forkyard.presence.queries import runs_waiting_for_user
from forkyard.runs.events import RunClaimed, RunReordered, WorkerStarted
from forkyard.runs.merging.entries import unattended_merge_queues
from forkyard.runs.queue.schedule import Schedule, schedule
from forkyard.runs.records import Run, count_by_status, get_run, runs_with_status
from forkyard.runs.status import ACTIVE, RunStatus
from forkyard.settings.files import user_settings
from forkyard.settings.schema import Settings
from forkyard.system import locks
from forkyard.system.drivers import ensure_driver
from forkyard.system.errors import BadInputError, ForkyardError
from forkyard.system.launcher import start_detached
from forkyard.system.processes import is_running
from forkyard.usage.totals import cost_today

QUEUE_LIMIT = 1000


def check_room(db: Connection, more: int = 1) -> None:
    if count_by_status(db, [RunStatus.QUEUED])[RunStatus.QUEUED] + more > QUEUE_LIMIT:
        raise ForkyardError(
            f"The queue is at its limit of {QUEUE_LIMIT:,} runs. Cancel some first."
        )


def dispatch(ledger: Ledger) -> None:
    """Start a worker for each run that may start and has none on its way."""
    with ledger.read() as db:
        for project_id in unattended_merge_queues(db):
            ensure_driver(f"merge-worker-{project_id}", "merge-worker", project_id)
        if not _unattended(db, ledger.clock()):
            return
    with ledger.write() as tx:
        dispatch_in(tx)


def dispatch_in(tx: Transaction) -> None:
    for run_id in _unattended(tx.db, tx.now):
        note_starter(tx, run_id, start_detached("worker", run_id).pid)


def note_starter(tx: Transaction, run_id: str, pid: int | None = None) -> None:
    """Record the process, by default this one, that will claim the run when its turn comes."""
    with suppress(psutil.Error):
        process = psutil.Process(pid or os.getpid())
        tx.append(WorkerStarted(pid=process.pid, started=process.create_time()), run_id)


def claim(ledger: Ledger, run_id: str) -> bool:
    """Take the run for this process, if its turn has come."""
    with ledger.read() as db:
        if run_id not in _schedule(db, ledger.clock()).start:
            return False
    worker = locks.process_name()
    with ledger.write() as tx:
        start = _schedule(tx.db, tx.now).start
        if run_id in start:
            tx.append(RunClaimed(worker=worker, host=start[run_id]), run_id)
        return run_id in start


def holds(ledger: Ledger) -> dict[str, str]:
    """Why each queued or waiting run has not started."""
    with ledger.read() as db:
        return _schedule(db, ledger.clock()).held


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


def _unattended(db: Connection, now: float) -> list[str]:
    return [run_id for run_id in _schedule(db, now).start if not _has_starter(get_run(db, run_id))]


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
