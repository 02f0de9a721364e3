"""Finds runs whose worker died, ends what they left running, and marks them unfinished."""

import logging

from sqlalchemy import Connection, select

from forkyard.forks.access import end_run_processes, refresh_status
from forkyard.forks.create.drafts import discard_dead_drafts
from forkyard.forks.records import get_fork
from forkyard.ledger.store import Ledger
from forkyard.runs.events import RunEnded
from forkyard.runs.goals.progress import agreed_goals
from forkyard.runs.merging.entries import queue_entries
from forkyard.runs.merging.landing import has_landings, settle_landings
from forkyard.runs.queue.cancellation import cancel_marker
from forkyard.runs.queue.dispatch import dispatch
from forkyard.runs.records import Run, count_by_status, get_run
from forkyard.runs.status import Reason, RunStatus
from forkyard.runs.tables import runs
from forkyard.system import locks
from forkyard.system.errors import ForkyardError

log = logging.getLogger(__name__)

_WORKERS = select(runs.c.id, runs.c.worker).where(runs.c.status == RunStatus.RUNNING)


def recover(ledger: Ledger) -> None:
    settle_landings(ledger)
    with ledger.read() as db:
        orphans = _orphans(db)
    for run in orphans:
        # One recoverer at a time, or a late one would end the agent of the resumed run.
        with locks.named_lock("recovery"):
            with ledger.read() as db:
                if get_run(db, run.id).worker != run.worker:
                    continue
            ended = _clear_up(ledger, run)
            with ledger.write(durable=True) as tx:
                if get_run(tx.db, run.id).worker == run.worker:
                    tx.append(ended, run.id)
                    cancel_marker(run.id).unlink(missing_ok=True)


def _orphans(db: Connection) -> list[Run]:
    # A dead worker never comes back, so a lock that could be taken once is proof enough.
    workers = db.execute(_WORKERS).all()
    return [get_run(db, run_id) for run_id, worker in workers if not locks.is_alive(worker)]


def _clear_up(ledger: Ledger, run: Run) -> RunEnded:
    reason, detail = Reason.WORKER_DIED, "Its worker stopped. Resume it to go on in the same fork."
    discard_dead_drafts()
    if run.fork_id:
        try:
            with ledger.read() as db:
                fork = get_fork(db, run.fork_id)
            end_run_processes(fork)
            if refresh_status(ledger, fork).status == "missing":
                reason = Reason.FORK_MISSING
                detail = f"Its worker stopped, and its fork's folder {fork.path} is gone."
        except ForkyardError as error:
            log.warning("Could not clear up after %s; a resume will: %s", run.id, error)
    if cancel_marker(run.id).exists():
        return RunEnded(status=RunStatus.CANCELLED)
    return RunEnded(status=RunStatus.UNFINISHED, reason=reason, detail=detail)


def keep_up(ledger: Ledger) -> None:
    with ledger.read() as db:
        is_merging = queue_entries(db) or has_landings(db)
        if not (any(count_by_status(db).values()) or is_merging or agreed_goals(db)):
            return
    recover(ledger)
    dispatch(ledger)
