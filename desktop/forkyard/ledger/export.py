"""Events as people and scripts read them: filtered, a page at a time, or as JSON Lines."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from sqlalchemy import Connection, LargeBinary, Row, cast, func, select

from forkyard.ledger.events import event_type
from forkyard.ledger.schema import events
from forkyard.ledger.store import Ledger
from forkyard.system.errors import BadInputError, ForkyardError
from forkyard.system.files import replace_file
from forkyard.system.text import iso_time, storable

PAGE = 500
_LAST_TIME = 253402300799  # The end of the year 9999.
_TEXTS = ("kind", "actor", "subject", "session", "payload")
# As bytes, since the driver would fail the whole query on one value that is not UTF-8.
_ROWS = select(
    events.c.seq,
    cast(events.c.at, events.c.at.type),
    *(cast(events.c[name], LargeBinary) for name in _TEXTS),
)


@dataclass(frozen=True)
class Filter:
    kind: str = ""  # A kind, or the start of one.
    subjects: frozenset[str] | None = None
    actor: str | None = None  # With `subjects`: also what this actor did elsewhere.


@dataclass(frozen=True)
class ExportedEvent:
    seq: int
    at: float | None
    kind: str
    actor: str
    subject: str
    session: str | None
    payload: str
    problem: str | None  # Why it cannot be decoded. Every feature must be imported first.

    def as_json(self) -> dict[str, Any]:
        """A payload that is not JSON is given as a string."""
        try:
            payload = json.loads(self.payload, parse_constant=str)
        except (ValueError, RecursionError):
            payload = self.payload
        return vars(self) | {"at": self.at and iso_time(self.at), "payload": payload}


def stored_kinds(db: Connection, prefix: str = "") -> list[str]:
    """One index probe for each kind, where DISTINCT would read every event."""
    prefix = storable(prefix)
    kinds: list[str] = []
    lowest = events.c.kind >= prefix
    first = select(cast(func.min(events.c.kind), LargeBinary))
    while (
        raw := db.scalar(first.where(lowest, events.c.kind < prefix + "\U0010ffff"))
    ) is not None:
        kinds.append(raw.decode(errors="replace"))
        lowest = events.c.kind > cast(raw, events.c.kind.type)
    return kinds


def read_page(
    db: Connection,
    wanted: Filter,
    *,
    after: int = 0,
    before: int | None = None,
    limit: int = PAGE,
    newest_first: bool = True,
) -> list[ExportedEvent]:
    order = events.c.seq.desc() if newest_first else events.c.seq
    span = [events.c.seq > after] + ([] if before is None else [events.c.seq < before])
    page = select(events.c.seq).where(*span).order_by(order).limit(limit)
    # One walk of an index for each value, then a merge: with IN, SQLite sorts every match.
    if wanted.subjects is not None:
        if wanted.kind:
            page = page.where(func.instr(events.c.kind, storable(wanted.kind)) == 1)
        walks = [page.where(events.c.subject == subject) for subject in wanted.subjects]
        walks += [page.where(events.c.actor == wanted.actor)] if wanted.actor else []
    elif wanted.kind:
        walks = [page.where(events.c.kind == kind) for kind in stored_kinds(db, wanted.kind)]
    else:
        walks = [page]
    found = sorted({seq for walk in walks for seq in db.scalars(walk)}, reverse=newest_first)
    rows = db.execute(_ROWS.where(events.c.seq.in_(found[:limit])).order_by(order))
    return [_entry(row) for row in rows]


def read_all(ledger: Ledger, wanted: Filter) -> Iterator[ExportedEvent]:
    """Oldest first, up to the last event at the time of the call, in bounded memory."""
    after, end = 0, ledger.last_seq() + 1
    while True:
        with ledger.read() as db:
            page = read_page(db, wanted, after=after, before=end, newest_first=False)
        if not page:
            return
        yield from page
        after = page[-1].seq


def json_line(entry: ExportedEvent) -> str:
    return json.dumps(entry.as_json())


def partial_path(path: Path) -> Path:
    """Where an export to `path` grows until it is whole."""
    path = path.resolve()
    return path.with_name(f".{path.name}.partial")


def export(ledger: Ledger, wanted: Filter, path: Path) -> int:
    """Write JSON Lines and return their number. An old file stays until the new one is whole."""
    path = path.resolve()
    if str(path).startswith(str(ledger.path.resolve())):
        raise BadInputError(f"{path} belongs to the database. Choose another file.")
    if path.exists() and not path.is_file():
        raise BadInputError(f"{path} is not a plain file. Choose another name.")
    partial = partial_path(path)
    count = 0
    try:
        with partial.open("w", encoding="utf-8", newline="\n") as file:
            for entry in read_all(ledger, wanted):
                file.write(json_line(entry) + "\n")
                count += 1
        replace_file(partial, path)
    except OSError as error:
        raise ForkyardError(f"Cannot write {path}: {error.strerror}.") from error
    finally:
        with suppress(OSError):
            partial.unlink()
    return count


def _entry(row: Row[*tuple[Any, ...]]) -> ExportedEvent:
    seq, at, *raw = row
    kind, actor, subject, session, payload = (
        text and text.decode(errors="replace") for text in raw
    )
    at = at if 0 < at < _LAST_TIME else None
    problem = _problem(kind, raw[-1]) if at else "Its time cannot be read."
    return ExportedEvent(
        seq, at, kind or "", actor or "", subject or "", session or None, payload or "", problem
    )


def _problem(kind: str, payload: bytes) -> str | None:
    if not (shape := event_type(kind)):
        return "This version of Forkyard does not know its kind."
    try:
        shape.model_validate_json(payload)
    except ValidationError:
        return "Its payload cannot be decoded."
    return None
