"""Drives a run that this process has claimed to its outcome."""

import asyncio
import logging
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain, repeat

from forkyard.forks.access import current, end_run_processes
from forkyard.forks.isolation.checkouts import IsolationError
from forkyard.hosts.interface import HostBusyError, HostLostError
from forkyard.ledger.backups import back_up_if_due
from forkyard.ledger.database import StorageError
from forkyard.ledger.store import Ledger
from forkyard.runs.events import RunEnded, RunQueued
from forkyard.runs.queue.cancellation import cancel_marker
from forkyard.runs.queue.merge_entries import queue_if_asked
from forkyard.runs.queue.recovery import recover, resume_if_cut_off
from forkyard.runs.records import get_run
from forkyard.runs.run_seats import author_seat
from forkyard.runs.status import ME, RESUMABLE, EndedError, Outcome, Reason, RunStatus
from forkyard.seats.prompts import has_pending
from forkyard.system import locks, sockets
from forkyard.system.errors import ForkyardError, explain
from forkyard.system.threads import blocking
from forkyard.worker.context import REPLACED, RunContext
from forkyard.worker.dispatch import claim
from forkyard.worker.pipeline import drive
from forkyard.worker.remote_hosts import in_light_of_host, keep_host, release_host
from forkyard.worker.steps.checks import settle_checks
from forkyard.worker.steps.freeze import freeze_change
from forkyard.worker.steps.last_word import discard_again, put_edits_back_after_stop

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.2
_OUT_OF_REACH = (Reason.CONNECTION_LOST, Reason.FORK_MISSING)


def work_on(ledger: Ledger, run_id: str, note: str = "") -> None:
    """Drive the run if its turn has come, until it ends or must wait."""

    async def drive_alone() -> None:
        with stopping_on_signals(stop := asyncio.Event()):
            if claim(ledger, [run_id], note):
                await drive_to_outcome(ledger, run_id, stop)

    with ledger.read() as db:
        run = get_run(db, run_id)
    recover(ledger, run)
    asyncio.run(drive_alone())


async def drive_to_outcome(ledger: Ledger, run_id: str, stop: asyncio.Event) -> None:
    context = await blocking(RunContext, ledger, run_id)
    driving = asyncio.create_task(drive(context))
    watchers = [_watch_cancel(context, driving), _watch_stop(stop, driving), keep_host(context)]
    watching = list(map(asyncio.create_task, watchers))
    await asyncio.wait([driving])
    for watcher in watching:
        watcher.cancel()
    # If one is still ending the fork's processes, it would end the git that keeps the work.
    await asyncio.wait(watching)
    outcome = await blocking(_outcome_of, context, driving)
    outcome = await blocking(in_light_of_host, context, outcome)
    # A remote workspace may not last until a rate limit ends.
    rests_remotely = outcome.reason == Reason.RATE_LIMITED and context.run.remote
    if rests_remotely or (outcome.status in RESUMABLE and outcome.reason not in _OUT_OF_REACH):
        await blocking(_keep_work, context)
    await blocking(release_host, context, outcome)
    await blocking(_end, context, outcome)


async def _watch_stop(stop: asyncio.Event, driving: asyncio.Task[Outcome]) -> None:
    await stop.wait()
    driving.cancel()


def tidy_up(ledger: Ledger) -> None:
    locks.sweep_dead_processes(older_than=time.time() - 3600)
    try:
        back_up_if_due(ledger.path)  # Here too, as some users never open the window.
    except (ForkyardError, OSError) as error:
        log.warning("The database was not backed up: %s", error)


async def _watch_cancel(context: RunContext, driving: asyncio.Task[Outcome]) -> None:
    marker = cancel_marker(context.id)
    while not marker.exists():
        await asyncio.sleep(_POLL_SECONDS)
    driving.cancel()
    # The pipeline may be held up by a locked database; the agent must end all the same.
    # And a hook or a filter may hang in any git command. Once none is left, the worker ends.
    for pause in chain([1], repeat(3)):
        await asyncio.sleep(pause)
        with suppress(ForkyardError):
            await blocking(_end_processes, context)


@contextmanager
def stopping_on_signals(stop: asyncio.Event) -> Iterator[None]:
    """A worker that is told to end keeps its runs' work, and queues them again."""
    loop = asyncio.get_running_loop()

    def handle(*_: object) -> None:
        loop.call_soon_threadsafe(stop.set)

    known = [getattr(signal, n) for n in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, n)]
    before = {n: signal.signal(n, handle) for n in known if signal.getsignal(n) != signal.SIG_IGN}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _outcome_of(context: RunContext, driving: asyncio.Task[Outcome]) -> Outcome:
    error = None if driving.cancelled() else driving.exception()
    if not (driving.cancelled() or error):
        return driving.result()
    context.reload()
    if cancel_marker(context.id).exists():
        return Outcome(RunStatus.CANCELLED)
    if error is None:
        return Outcome(RunStatus.UNFINISHED, Reason.WORKER_DIED, "Its worker was told to stop.")
    if isinstance(error, EndedError):
        return error.outcome
    if isinstance(error, IsolationError):
        return Outcome(RunStatus.FAILED, Reason.SETUP_FAILED, str(error))
    if isinstance(error, HostBusyError):
        return Outcome(RunStatus.WAITING, Reason.HOST_BUSY, str(error))
    if isinstance(error, HostLostError):
        return Outcome(RunStatus.UNFINISHED, Reason.CONNECTION_LOST, str(error))
    if sockets.is_replaced():  # A file of the old program may have been missed.
        return REPLACED
    try:
        context.project.git()
    except ForkyardError as gone:  # The cause of whatever git said.
        error = gone
    if not isinstance(error, ForkyardError):
        log.error("The run %s failed.", context.id, exc_info=error)
    if context.run.step in (None, "fork", "setup") and not isinstance(error, StorageError):
        return Outcome(RunStatus.FAILED, Reason.SETUP_FAILED, explain(error))
    return Outcome(RunStatus.UNFINISHED, Reason.ERROR, explain(error))


def _end_processes(context: RunContext) -> None:
    if context.run.fork_id:
        end_run_processes(current(context.ledger, context.fork))
    elif context.draft:
        end_run_processes(context.draft)


def _keep_work(context: RunContext) -> None:
    """End what still runs, and freeze what a stopped author left, so that it can be read."""
    try:
        _end_processes(context)
        settle_checks(context)
        edits = context.history.edits
        # If nothing was set aside yet, this worker gave the author no turn.
        had_turn = context.run.step == "author" and not context.history.rewinds.due
        if had_turn and (edits.aside or not (edits.ignored or edits.discards)):
            discard_again(context)
            freeze_change(context, "stop")
        put_edits_back_after_stop(context)
    except (ForkyardError, EndedError, OSError) as error:
        log.warning("The files of %s were not frozen: %s", context.id, error)


def _end(context: RunContext, outcome: Outcome) -> None:
    ended = RunEnded(
        status=outcome.status,
        reason=outcome.reason,
        detail=outcome.detail,
        limited_backend=outcome.limited_backend,
        resume_at=outcome.resume_at,
    )
    marker = cancel_marker(context.id)
    with context.ledger.write(durable=True) as tx:
        waits = outcome.status == RunStatus.WAITING
        # A reply that came during the gate is the next thing to do.
        replied = (
            outcome.status not in (*RESUMABLE, RunStatus.WAITING)
            and context.run.author != ME
            and has_pending(tx.db, author_seat(tx.db, context.run))
        )
        if marker.exists() and (waits or replied or outcome.reason == Reason.WORKER_DIED):
            ended, replied = RunEnded(status=RunStatus.CANCELLED), False
        tx.append(ended, context.id)
        marker.unlink(missing_ok=True)
        if replied:
            tx.append(RunQueued(), context.id)
        queue_if_asked(tx, context.id)
        resume_if_cut_off(tx, context.id)
