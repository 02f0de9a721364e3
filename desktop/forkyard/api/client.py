"""Carries out requests in this process, and gives the stream of changes."""

import asyncio
import inspect
import sqlite3
import threading
from collections.abc import Callable, Coroutine
from contextlib import closing
from typing import TYPE_CHECKING, Any, TypeVar

from forkyard.api.requests import Call, Progress, Request
from forkyard.ledger import database
from forkyard.ledger.envelope import Envelope

if TYPE_CHECKING:
    from forkyard.ledger.store import Ledger
    from forkyard.system.helper import Helper

T = TypeVar("T")
BUSY_POLL_SECONDS = 0.03
IDLE_POLL_SECONDS = 0.1
POLLS_UNTIL_IDLE = 60
RETRY_SECONDS = 2
_AFTER = "SELECT seq, at, kind, actor, subject, session FROM events WHERE seq > ? ORDER BY seq"


class Client:
    """Opens the database at the first request that needs it. Threads may share one."""

    server_name = ""  # Of the machine that has the core, if that is another one.
    problem = ""  # Why that machine is out of reach.

    def __init__(self, ledger: "Ledger | None" = None) -> None:
        self._opened = ledger
        self._opening = threading.Lock()

    def call(
        self, call: Call[T], progress: Progress | None = None, helper: "Helper | None" = None
    ) -> T:
        """Blocks. A `helper` does the work in its process, and keeps what it has read."""
        return call.finish(self.perform(call.request, call.arguments, progress, helper))

    def perform(
        self,
        request: Request[..., Any],
        arguments: dict[str, Any],
        progress: Progress | None,
        helper: "Helper | None",
    ) -> Any:
        if helper:
            return helper.call(request.handler, **arguments)
        if progress and "progress" in request.supplied:
            arguments = arguments | {"progress": progress}
        if "db" in request.supplied:
            with self._ledger().read() as db:
                return request.handler(db, **arguments)
        first = [self._ledger()] if "ledger" in request.supplied else []
        result = request.handler(*first, **arguments)
        return asyncio.run(_stoppable(result, progress)) if inspect.iscoroutine(result) else result

    def helper(self) -> "Helper":
        from forkyard.system.helper import Helper

        return Helper()

    def now(self) -> float:
        """By the clock that stamps the events."""
        return self._ledger().clock()

    async def follow(
        self,
        after: int,
        deliver: Callable[[list[Envelope]], None],
        report: Callable[[Exception], None],
    ) -> None:
        """Deliver every event past `after` once, in order and in batches."""
        path, version, quiet = self._ledger().path, None, 0
        with closing(database.connect(path)) as db:
            # The loop must not wait for a lock: the next poll tries again.
            db.execute("PRAGMA busy_timeout=0")
            while True:
                try:
                    latest = db.execute("PRAGMA data_version").fetchone()
                    rows = [] if latest == version else db.execute(_AFTER, (after,)).fetchall()
                except sqlite3.Error as error:
                    if getattr(error, "sqlite_errorcode", 0) & 0xFF != sqlite3.SQLITE_BUSY:
                        report(database.explain_failure(path, error) or error)
                        await asyncio.sleep(RETRY_SECONDS)
                else:
                    version, quiet = latest, 0 if rows else quiet + 1
                    if rows:
                        after = rows[-1][0]
                        deliver([Envelope(*row) for row in rows])
                await asyncio.sleep(
                    BUSY_POLL_SECONDS if quiet < POLLS_UNTIL_IDLE else IDLE_POLL_SECONDS
                )

    def reachable(self, address: str) -> str:
        """A web address of the core's, as a browser on this machine reaches it. It may block."""
        return address

    def stop_waiting(self) -> None:
        """From now on, a request fails rather than wait for a core that is out of reach."""

    def close(self) -> None:
        ledger, self._opened = self._opened, None
        if ledger:
            ledger.close()

    def _ledger(self) -> "Ledger":
        with self._opening:
            if not self._opened:
                from forkyard.ledger.store import Ledger

                self._opened = Ledger()
            return self._opened


async def _stoppable(work: Coroutine[Any, Any, T], progress: Progress | None) -> T:
    """If `progress` raises, asyncio.run cancels the work and waits for it to clean up."""
    task = asyncio.create_task(work)
    while progress and (await asyncio.wait([task], timeout=0.1))[1]:
        progress("")
    return await task
