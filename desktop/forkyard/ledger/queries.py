"""Reading events back."""

import logging
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError
from sqlalchemy import Connection, LargeBinary, Row, cast, select

from forkyard.ledger.envelope import Envelope
from forkyard.ledger.events import Event, event_type
from forkyard.ledger.schema import events

log = logging.getLogger(__name__)
Spans = tuple[tuple[int, int], ...]  # Each from one event up to, but not with, another.

# As bytes, since the driver would fail the whole query on one payload that is not UTF-8.
SELECT_EVENTS = select(*list(events.c)[:-1], cast(events.c.payload, LargeBinary))


@dataclass(frozen=True)
class Stored:
    envelope: Envelope
    payload: str

    @classmethod
    def from_row(cls, row: Row[*tuple[Any, ...]]) -> "Stored":
        """From a row of SELECT_EVENTS."""
        return cls(Envelope(*row[:-1]), row[-1].decode(errors="replace"))

    def decode(self) -> Event | None:
        """The event, or None if its kind is unknown or its payload does not fit."""
        if not (shape := event_type(self.envelope.kind)):
            return None
        try:
            return shape.model_validate_json(self.payload)
        except ValidationError:
            log.warning("Event %d (%s) cannot be decoded.", self.envelope.seq, self.envelope.kind)
            return None


def is_within(seq: int, spans: Spans) -> bool:
    return any(start <= seq < end for start, end in spans)


def read_events(
    db: Connection,
    *,
    after: int = 0,
    before: int | None = None,
    subjects: Collection[str] | None = None,
    kinds: Collection[str] | None = None,
    limit: int | None = None,
    newest_first: bool = False,
    without: Spans = (),
) -> list[Stored]:
    query = SELECT_EVENTS.where(events.c.seq > after).limit(limit)
    if before is not None:
        query = query.where(events.c.seq < before)
    for start, end in without:
        query = query.where(~events.c.seq.between(start, end - 1))
    if subjects is not None:
        query = query.where(events.c.subject.in_(subjects))
    if kinds is not None:
        # With subjects given, the empty concatenation keeps SQLite on the narrower index.
        query = query.where((events.c.kind if subjects is None else events.c.kind + "").in_(kinds))
    order = events.c.seq.desc() if newest_first else events.c.seq
    return [Stored.from_row(row) for row in db.execute(query.order_by(order))]
