"""Writes a seat's events in batches, on a thread, so that a locked database stalls no agent."""

import asyncio
import logging
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from forkyard.ledger.database import StorageError
from forkyard.ledger.events import Event
from forkyard.ledger.store import Ledger
from forkyard.seats.events import AgentSaid

log = logging.getLogger(__name__)

REST_SECONDS = 0.06
RETRY_SECONDS = 1
BACKLOG_LIMIT = 2000


@dataclass(frozen=True)
class _Queued:
    event: Event
    session: str | None


class Recorder:
    """Events that are added without an await between them commit together, in order."""

    def __init__(self, ledger: Ledger, seat: str, agent: str) -> None:
        self._ledger, self._seat, self._actor = ledger, seat, f"agent:{agent}"
        self._batch: list[_Queued] = []
        self._unwritten: list[_Queued] = []
        self._guard = threading.Lock()
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="recorder")
        self._loop = asyncio.get_running_loop()
        self._writing: Future[None] | None = None
        self._planned: asyncio.TimerHandle | None = None
        self._is_closed = False
        self._rests_until = 0.0

    def add(self, event: Event, session: str | None) -> None:
        if self._batch and (joined := _joined(self._batch[-1], event, session)):
            self._batch[-1] = joined
        else:
            self._batch.append(_Queued(event, session))
        self._plan_write()

    async def keep_up(self) -> None:
        """Hold back an agent that is faster than the database."""
        if len(self._batch) >= BACKLOG_LIMIT:
            await self.flush()

    async def flush(self) -> None:
        """Return once all that was added is stored. After a failure it is kept for the next try."""
        if self._hand_over():
            await asyncio.wrap_future(self._thread.submit(self._write))

    async def close(self) -> None:
        self._is_closed = True
        try:
            await self.flush()
        finally:
            self._thread.shutdown(wait=False)

    def _hand_over(self) -> bool:
        """Give the batch to the thread. False if that has nothing to write."""
        with self._guard:
            self._unwritten += self._batch
            self._batch = []
            return bool(self._unwritten)

    def _plan_write(self) -> None:
        if not self._planned:
            self._planned = self._loop.call_at(self._rests_until, self._start_write)

    def _retry_later(self) -> None:
        if self._planned:
            self._planned.cancel()
        self._planned = self._loop.call_later(RETRY_SECONDS, self._start_write)

    def _start_write(self) -> None:
        """Nothing awaits it: with many runs, each waking of the loop counts."""
        self._planned = None
        if self._is_closed:
            return
        self._rests_until = self._loop.time() + REST_SECONDS
        if self._writing and not self._writing.done():
            self._plan_write()
        elif self._hand_over():
            self._writing = self._thread.submit(self._write_or_retry)

    def _write_or_retry(self) -> None:
        try:
            self._write()
        except StorageError as error:
            log.warning("The events of %s are not stored yet: %s", self._seat, error)
            self._loop.call_soon_threadsafe(self._retry_later)

    def _write(self) -> None:
        with self._guard:
            batch = list(self._unwritten)
        if not batch:
            return
        with self._ledger.write() as tx:
            for queued in batch:
                tx.append(queued.event, self._seat, actor=self._actor, session=queued.session)
        with self._guard:
            del self._unwritten[: len(batch)]


def _joined(last: _Queued, event: Event, session: str | None) -> _Queued | None:
    """Two pieces of one message as one event."""
    earlier = last.event
    if not (isinstance(earlier, AgentSaid) and isinstance(event, AgentSaid)):
        return None
    if (earlier.message, last.session) != (event.message, session):
        return None
    return _Queued(event.model_copy(update={"text": earlier.text + event.text}), session)
