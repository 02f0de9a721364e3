"""The database: one way to read it and one way to write it."""

import logging
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, cast

from sqlalchemy import Connection, QueuePool, create_engine, func, select
from sqlalchemy.exc import DBAPIError, OperationalError

from forkyard.ledger import database, versions
from forkyard.ledger.envelope import FORKYARD, USER, Envelope
from forkyard.ledger.schema import events
from forkyard.system import supervision

if TYPE_CHECKING:
    from forkyard.ledger.events import Event

log = logging.getLogger(__name__)
_INSERT_EVENT = """
    INSERT INTO events (at, kind, actor, subject, session, payload) VALUES (?, ?, ?, ?, ?, ?)
"""


@dataclass(frozen=True)
class Transaction:
    db: Connection
    now: float
    asked: set[str] = field(default_factory=set)  # Subjects that get this process's environment.

    def append(
        self, event: "Event", subject: str, *, actor: str = FORKYARD, session: str | None = None
    ) -> int:
        """Store an event with its projection, and return its sequence number."""
        row = (self.now, event.kind, actor, subject, session)
        stored = driver_of(self.db).execute(_INSERT_EVENT, (*row, event.model_dump_json()))
        envelope = Envelope(cast(int, stored.lastrowid), *row)
        project(self.db, event, envelope)
        if actor == USER and event.asks_for_work():
            self.asked.add(subject)
        return envelope.seq


def project(db: Connection, event: "Event", envelope: Envelope) -> bool:
    """Apply an event's projection. One that cannot be used is logged and skipped."""
    if not event.is_projected():
        return True
    try:
        with db.begin_nested():
            event.project(db, envelope)
    except OperationalError:
        raise
    except Exception:
        log.exception("Event %d (%s) was stored but not projected.", envelope.seq, envelope.kind)
        return False
    return True


def driver_of(db: Connection) -> sqlite3.Connection:
    """For statements that run for every event or request: SQLAlchemy would double their time."""
    return cast(sqlite3.Connection, db.connection.dbapi_connection)


class Ledger:
    """The database in the data folder. Threads may share one Ledger."""

    def __init__(self, clock: Callable[[], float] = time.time) -> None:
        self.clock = clock
        self.path = path = database.default_path()
        versions.prepare(path)
        self._file = path.stat()
        self._engine = create_engine(
            "sqlite://",
            creator=lambda: database.connect(path),
            poolclass=QueuePool,
            max_overflow=-1,
            pool_use_lifo=True,  # The connection last used has the warmest cache.
        )
        self._write_lock = database.WriteLock(path)
        self._thread = threading.local()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A consistent snapshot."""
        with self._connection() as db:
            driver_of(db).execute("BEGIN")
            yield db

    @contextmanager
    def write(self, *, durable: bool = False) -> Iterator[Transaction]:
        """A write transaction. `durable` is for the rare commit that must survive power loss."""
        if getattr(self._thread, "writing", False):
            raise RuntimeError("Writes do not nest: pass the transaction on.")
        self._thread.writing = True
        try:
            with self._write_lock.held(), self._connection() as db:
                driver = driver_of(db)
                driver.execute(f"PRAGMA synchronous={'FULL' if durable else 'NORMAL'}")
                driver.execute("BEGIN IMMEDIATE")
                versions.require_current(next((v for (v,) in driver.execute(versions.QUERY)), None))
                yield (tx := Transaction(db, self.clock()))
                if tx.asked:  # First, so that the supervisor never finds the work without it.
                    supervision.lend_environment(tx.asked)
                db.commit()
        finally:
            self._thread.writing = False

    def append(
        self,
        event: "Event",
        subject: str,
        *,
        actor: str = FORKYARD,
        session: str | None = None,
        durable: bool = False,
    ) -> int:
        with self.write(durable=durable) as tx:
            return tx.append(event, subject, actor=actor, session=session)

    def last_seq(self) -> int:
        with self.read() as db:
            return db.execute(select(func.max(events.c.seq))).scalar() or 0

    def was_deleted(self) -> bool:
        """Whether the file is gone. Open connections go on working, where nobody else can see."""
        try:
            return not os.path.samestat(self._file, self.path.stat())
        except FileNotFoundError:
            return True

    def close(self) -> None:
        # Closing the last connection checkpoints, which must not race a commit.
        with self._write_lock.held():
            self._engine.dispose()

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        try:
            with self._engine.connect() as db:
                db.begin()  # Else it would not commit what went through the driver.
                yield db
        except (DBAPIError, sqlite3.Error) as error:
            cause = error.orig if isinstance(error, DBAPIError) else error
            if explained := database.explain_failure(self.path, cause):
                raise explained from error
            raise
