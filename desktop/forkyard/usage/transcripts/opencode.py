"""opencode keeps its messages in an SQLite database, and updates them in place."""

import json
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

import msgspec

from forkyard.system.text import listing
from forkyard.usage.transcripts.batch import Collector, Cursor
from forkyard.usage.transcripts.parser import Count, Dollars, Parser, Shape

# A session's fork copies its rows under new ids, so the original must come first.
_CHANGED_ROWS = """
    SELECT rowid, time_updated, CAST(session_id AS BLOB), CAST(data AS BLOB) FROM message
    WHERE rowid > ? OR time_updated >= ? ORDER BY rowid
"""
# opencode 2 has tables of its own, into which it copies the old rows.
_CHANGED_ROWS_OF_2 = """
    SELECT time_updated, CAST(session_id AS BLOB), CAST(data AS BLOB) FROM session_message
    WHERE type = 'assistant' AND time_updated >= ? ORDER BY rowid
"""
_KNOWN_TABLES = {"message", "session_message"}
_ROWS_AT_ONCE = 2000


class _Cache(Shape):
    read: Count | None = None
    write: Count | None = None


class _Tokens(Shape):
    input: Count = 0
    output: Count = 0
    reasoning: Count = 0
    total: Count | None = None
    cache: _Cache = msgspec.field(default_factory=_Cache)


class _Time(Shape):
    created: float | None = None


class _Place(Shape):
    cwd: str | None = None


class _Model(Shape):
    id: str | None = None


class _Row(Shape, rename={"model": "modelID", "named_model": "model"}):
    role: str = "assistant"  # In opencode 2 it is a column.
    model: str | None = None
    named_model: _Model | str | None = None
    tokens: _Tokens | None = None
    cost: Dollars | None = None
    time: _Time | None = None
    path: _Place | None = None


class _State(Shape):
    updated: float = 0
    updated_in_2: float = 0


class _MessageParser(Parser[_Row, _State]):
    row_shape = _Row
    state_shape = _State
    usage_kinds = ("assistant",)
    session = ""
    folder: str | None = None

    def take(self, rows: list[_Row]) -> None:
        for row in rows:
            if row.role != "assistant" or not (used := row.tokens):
                continue
            prompt = used.input + (used.cache.read or 0) + (used.cache.write or 0)
            # Some versions count reasoning inside the output, which their total shows.
            output = used.output + (0 if used.total == prompt + used.output else used.reasoning)
            if prompt or output:  # Else the request has not been answered yet.
                counts = used.input, output, used.cache.read, used.cache.write, None
                time = row.time.created if row.time else None
                named = row.named_model
                model = row.model or (named.id if isinstance(named, _Model) else named)
                origin = "opencode", self.session, model, row.path.cwd if row.path else self.folder
                # It writes a cost of 0 for a model whose price it does not know.
                request_id = f"opencode:{time}:{model}:{counts}"
                self.collector.add(request_id, origin, time, counts, row.cost or None)


def read_database(cursor: Cursor, stamp: str, collector: Collector) -> Iterator[Cursor]:
    """Yields now and then how far it has got. Raises sqlite3.Error for another kind of file."""
    path = Path(cursor.path)
    parser = _MessageParser(path, cursor.state, collector)
    collector.skipped = 0
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, timeout=5)) as db:
        db.execute("BEGIN")
        tables = {
            name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        }
        if unknown := _unknown_tables(db, tables):
            problem = f"{path} has a layout that Forkyard does not know ({listing(unknown)})."
            collector.batch.problems.append(f"{problem} Usage in there is left out.")
            stamp = ""  # So that it is said each time.
        if "session_message" in tables:
            yield from (cursor for _ in _read_second_layout(db, tables, parser))
        if "message" not in tables:
            yield Cursor(cursor.path, stamp, state=parser.saved_state(), skipped=collector.skipped)
            return
        if _fingerprint(db, cursor.position) != cursor.fingerprint:
            cursor, parser.state.updated = Cursor(cursor.path), 0
        position, skipped = cursor.position, cursor.skipped
        changed = db.execute(_CHANGED_ROWS, (position, parser.state.updated))
        while rows := changed.fetchmany(_ROWS_AT_ONCE):
            for rowid, updated, session, data in rows:
                parser.session = (session or b"").decode(errors="replace")
                collector.skipped = 0
                parser.read(data or b"")
                if rowid > position:
                    position, skipped = rowid, skipped + bool(collector.skipped)
                if isinstance(updated, int):
                    parser.state.updated = max(parser.state.updated, updated)
            yield cursor
        fingerprint = _fingerprint(db, position)
    yield Cursor(cursor.path, stamp, position, fingerprint, parser.saved_state(), skipped)


def _read_second_layout(
    db: sqlite3.Connection, tables: set[str], parser: _MessageParser
) -> Iterator[None]:
    folders: dict[str, str] = {}
    for table in sorted(tables & {"session", "session_v2"}):
        with suppress(sqlite3.OperationalError):
            folders |= dict(db.execute(f"SELECT id, directory FROM {table}"))
    changed = db.execute(_CHANGED_ROWS_OF_2, [parser.state.updated_in_2])
    while rows := changed.fetchmany(_ROWS_AT_ONCE):
        for updated, session, data in rows:
            parser.session = (session or b"").decode(errors="replace")
            parser.folder = folders.get(parser.session)
            parser.read(data or b"")
            if isinstance(updated, int):
                parser.state.updated_in_2 = max(parser.state.updated_in_2, updated)
        yield


def _unknown_tables(db: sqlite3.Connection, tables: set[str]) -> list[str]:
    """The tables that may hold requests that this reader misses."""
    if not tables & _KNOWN_TABLES:
        return sorted(tables)
    others = (t for t in tables - _KNOWN_TABLES if re.fullmatch(r"(\w+_)?messages?(_v\d+)?", t))
    return sorted(table for table in others if db.execute(f"SELECT 1 FROM {table}").fetchone())


def _fingerprint(db: sqlite3.Connection, position: int) -> str:
    return json.dumps(
        db.execute("SELECT hex(id) FROM message WHERE rowid = ?", [position]).fetchall()
    )
