"""Clears up after a run's worker that died, and queues the run again."""

import logging

from forkyard.forks.access import end_run_processes, refresh_status
from forkyard.forks.create.drafts import discard_dead_drafts
from forkyard.forks.records import get_fork
from forkyard.ledger.store import Ledger, Transaction
from forkyard.runs.events import RunEnded, RunQueued, RunReordered
from forkyard.runs.history import history_of
from forkyard.runs.queue.cancellation import cancel_marker
from forkyard.runs.records import Run, get_run
from forkyard.runs.status import MOST_RESUMES, Reason, RunStatus
from forkyard.system import locks
from forkyard.system.errors import ForkyardError

log = logging.getLogger(__name__)


def recover(ledger: Ledger, run: Run) -> None:
    """Does nothing unless its worker died. The caller holds the lock of the run's next worker."""
    if run.status != RunStatus.RUNNING or locks.is_alive(run.worker):
        return
    with ledger.read() as db:
        if get_run(db, run.id).worker != run.worker:  # It ended first.
            return
    ended = _clear_up(ledger, run)
    with ledger.write(durable=True) as tx:
        if get_run(tx.db, run.id).worker == run.worker:
            is_cancelled = cancel_marker(run.id).exists()
            tx.append(RunEnded(status=RunStatus.CANCELLED) if is_cancelled else ended, run.id)
            cancel_marker(run.id).unlink(missing_ok=True)
            resume_if_cut_off(tx, run.id)


def resume_if_cut_off(tx: Transaction, run_id: str) -> None:
    """Queue the run in its old place. One whose worker keeps dying is left to the user."""
    if (run := get_run(tx.db, run_id)).reason != Reason.WORKER_DIED:
        return
    if (history := history_of(tx.db, run_id)).cut_offs <= MOST_RESUMES:
        tx.append(RunQueued(job=history.job), run_id)
        tx.append(RunReordered(queue_order=run.queue_order), run_id)


def _clear_up(ledger: Ledger, run: Run) -> RunEnded:
    reason, detail = Reason.WORKER_DIED, "Its worker stopped."
    discard_dead_drafts(ledger)
    if run.fork_id:
        try:
            with ledger.read() as db:
                fork = get_fork(db, run.fork_id)
            end_run_processes(fork)
            if refresh_status(ledger, fork).status == "missing":
                reason = Reason.FORK_MISSING
                detail = f"Its worker stopped, and its fork's folder {fork.path} is gone."
        except ForkyardError as error:
            log.warning("Could not clear up after %s; its next step will: %s", run.id, error)
    return RunEnded(status=RunStatus.UNFINISHED, reason=reason, detail=detail)
