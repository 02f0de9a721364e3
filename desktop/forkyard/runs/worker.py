"""The process that drives one run: detached, or in the foreground of `forkyard run`."""

import asyncio
import logging
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from forkyard.ledger.backups import back_up_if_due
from forkyard.ledger.database import StorageError
from forkyard.ledger.store import Ledger
from forkyard.presence.tick import tick
from forkyard.runs.cancellation import cancel_marker
from forkyard.runs.events import RunEnded, RunQueued
from forkyard.runs.pipeline import drive
from forkyard.runs.queue import claim, dispatch, dispatch_in, note_starter
from forkyard.runs.records import get_run
from forkyard.runs.run_seats import author_seat
from forkyard.runs.status import ME, RESUMABLE, EndedError, Outcome, Status
from forkyard.runs.steps.checks import settle_checks
from forkyard.runs.steps.freeze import freeze_change
from forkyard.runs.upkeep import keep_up
from forkyard.runs.work import Work, blocking
from forkyard.seats.prompts import has_pending
from forkyard.system import folders, locks
from forkyard.system.errors import ForkyardError, explain
from forkyard.system.hosts import HostLostError

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.2
_UPKEEP_SECONDS = 2
_OUT_OF_REACH = ("connection_lost", "fork_missing")


def work_on(ledger: Ledger, run_id: str, *, foreground: bool = False) -> None:
    """Drive the run until it has an outcome.

    A detached worker leaves a run whose turn has not come, as the queue will start another. It
    stays through a rate limit, since nothing else may be running when that ends.
    """
    stays = foreground
    while True:
        if claim(ledger, run_id):
            stays = True
            if not asyncio.run(_work(ledger, run_id)):
                return
        with ledger.read() as db:
            run = get_run(db, run_id)
        if not run.is_active or not (foreground or (stays and run.status != Status.RUNNING)):
            break
        time.sleep(0.3)
        keep_up(ledger)
    dispatch(ledger)


async def _work(ledger: Ledger, run_id: str) -> bool:
    """Returns whether the run is still this worker's to go on with."""
    work = await blocking(Work, ledger, run_id)
    driving = asyncio.create_task(drive(work))
    with _stopping_on_signals(driving, run_id):
        minders = list(map(asyncio.create_task, (_watch_cancel(work, driving), _mind(ledger))))
        await asyncio.wait([driving])
        for minder in minders:
            minder.cancel()
        # If one is still ending the fork's processes, it would end the git that keeps the work.
        await asyncio.wait(minders)
        outcome = await blocking(_outcome_of, work, driving)
        # A remote workspace may not last until a rate limit ends.
        rests_remotely = outcome.status == Status.WAITING and work.run.remote
        if rests_remotely or (outcome.status in RESUMABLE and outcome.reason not in _OUT_OF_REACH):
            await blocking(_keep_work, work)
        goes_on = await blocking(_end, work, outcome)
    await blocking(tick, ledger)
    await blocking(_tidy_up, ledger)
    return goes_on


def _tidy_up(ledger: Ledger) -> None:
    locks.sweep_dead_processes(older_than=time.time() - 3600)
    try:
        back_up_if_due(ledger.path)  # Here too, as some users never open the window.
    except (ForkyardError, OSError) as error:
        log.warning("The database was not backed up: %s", error)


async def _watch_cancel(work: Work, driving: asyncio.Task[Outcome]) -> None:
    marker = cancel_marker(work.id)
    while not marker.exists():
        await asyncio.sleep(_POLL_SECONDS)
    driving.cancel()
    # The pipeline may be held up by a locked database; the agent must end all the same.
    await asyncio.sleep(1)
    with suppress(ForkyardError):
        await blocking(_end_processes, work)


async def _mind(ledger: Ledger) -> None:
    """Upkeep looks at every run, so one worker does it for all, until it ends."""
    duty, is_on_duty = locks.QuickLock(folders.data("locks") / "upkeep.lock"), False
    try:
        while True:
            await asyncio.sleep(_UPKEEP_SECONDS)
            try:
                if is_on_duty := is_on_duty or duty.try_acquire():
                    await asyncio.to_thread(tick, ledger)
                    await asyncio.to_thread(keep_up, ledger)
            except (ForkyardError, OSError) as error:
                log.warning("Upkeep failed: %s", error)
    finally:
        duty.release()


@contextmanager
def _stopping_on_signals(driving: asyncio.Task[Outcome], run_id: str) -> Iterator[None]:
    """Ctrl+C cancels the run. Being told to end leaves it unfinished."""
    loop = asyncio.get_running_loop()

    def stop(number: int, _frame: object) -> None:
        if number == signal.SIGINT:
            cancel_marker(run_id).touch()
        else:
            loop.call_soon_threadsafe(driving.cancel)

    known = [getattr(signal, n) for n in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, n)]
    before = {n: signal.signal(n, stop) for n in known if signal.getsignal(n) != signal.SIG_IGN}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _outcome_of(work: Work, driving: asyncio.Task[Outcome]) -> Outcome:
    error = None if driving.cancelled() else driving.exception()
    if not (driving.cancelled() or error):
        return driving.result()
    work.reload()
    if cancel_marker(work.id).exists():
        return Outcome(Status.CANCELLED)
    if error is None:
        return Outcome(Status.UNFINISHED, "worker_died", "Its worker was told to stop.")
    if isinstance(error, EndedError):
        return error.outcome
    if isinstance(error, HostLostError):
        return Outcome(Status.UNFINISHED, "connection_lost", str(error))
    try:
        work.project.git()
    except ForkyardError as gone:  # The cause of whatever git said.
        error = gone
    if not isinstance(error, ForkyardError):
        log.error("The run %s failed.", work.id, exc_info=error)
    if work.run.step in (None, "fork", "setup") and not isinstance(error, StorageError):
        return Outcome(Status.FAILED, "setup_failed", explain(error))
    return Outcome(Status.UNFINISHED, "error", explain(error))


def _end_processes(work: Work) -> None:
    if work.run.fork_id:
        work.host.end_processes()


def _keep_work(work: Work) -> None:
    """End what still runs, and freeze what a stopped author left, so that it can be read."""
    try:
        _end_processes(work)
        settle_checks(work)
        if work.run.step == "author":
            freeze_change(work, "stop")
    except (ForkyardError, EndedError, OSError) as error:
        log.warning("The files of %s were not frozen: %s", work.id, error)


def _end(work: Work, outcome: Outcome) -> bool:
    ended = RunEnded(
        status=outcome.status,
        reason=outcome.reason,
        detail=outcome.detail,
        limited_backend=outcome.limited_backend,
        resume_at=outcome.resume_at,
    )
    marker = cancel_marker(work.id)
    with work.ledger.write(durable=True) as tx:
        waits = outcome.status == Status.WAITING
        # A reply that came during the gate is the next thing to do.
        replied = (
            outcome.status not in (*RESUMABLE, Status.WAITING)
            and work.run.author != ME
            and has_pending(tx.db, author_seat(tx.db, work.run))
        )
        if marker.exists() and (waits or replied):
            ended, waits, replied = RunEnded(status=Status.CANCELLED), False, False
        tx.append(ended, work.id)
        marker.unlink(missing_ok=True)
        if replied:
            tx.append(RunQueued(), work.id)
        if waits or replied:
            note_starter(tx, work.id)
        with suppress(OSError):  # The outcome matters more; upkeep starts the next run.
            dispatch_in(tx)
    return waits or replied
