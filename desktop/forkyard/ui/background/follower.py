"""Notices what any process appends to the ledger."""

import asyncio
import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from forkyard.ledger import database
from forkyard.ledger.envelope import Envelope

BUSY_POLL_SECONDS = 0.03
IDLE_POLL_SECONDS = 0.1
POLLS_UNTIL_IDLE = 60
RETRY_SECONDS = 2
_AFTER = "SELECT seq, at, kind, actor, subject, session FROM events WHERE seq > ? ORDER BY seq"


async def follow(
    path: Path,
    after: int,
    deliver: Callable[[list[Envelope]], None],
    report: Callable[[Exception], None],
) -> None:
    """Deliver every event past `after` once, in order and in batches."""
    version, quiet = None, 0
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
