"""The log of handoffs: one row per handoff."""

import logging
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError
from sqlalchemy import Connection, LargeBinary, Select, case, cast, func, select

from forkyard.seats.handoffs.events import HandedOff, Successor
from forkyard.seats.tables import handoffs, seats
from forkyard.system.text import iso_time

log = logging.getLogger(__name__)

_WITHOUT_BRIEF = case(
    (func.json_valid(handoffs.c.event), func.json_replace(handoffs.c.event, "$.brief", "")),
    else_=handoffs.c.event,
)


@dataclass(frozen=True)
class Handoff:
    seat: str
    project_id: str
    agent: str
    run_id: str | None
    seq: int
    at: float
    event: HandedOff
    successor: Successor | None  # None until it is measured.

    def as_json(self) -> dict[str, Any]:
        event = self.event.model_dump()
        return {
            "seat": self.seat,
            "run": self.run_id,
            "from": event.pop("from_session"),
            "to": event.pop("to_session"),
            "at": iso_time(self.at),
            **event,
            "successor": self.successor.model_dump() if self.successor else None,
        }


def list_handoffs(
    db: Connection,
    *,
    project_id: str | None = None,
    seat: str | None = None,
    before: int | None = None,
    limit: int | None = None,
    briefs: bool = True,
) -> list[Handoff]:
    """Newest first. A brief can take megabytes, so a table leaves out `briefs`."""
    query = _rows(briefs).order_by(handoffs.c.seq.desc()).limit(limit)
    if project_id:
        query = query.where(seats.c.project_id == project_id)
    if before:
        query = query.where(handoffs.c.seq < before)
    if seat:
        query = query.where(handoffs.c.seat == seat)
    return _decoded(db, query)


def handoff_to(db: Connection, seat: str, occupant: str | None) -> Handoff | None:
    """The handoff that gave this session the seat."""
    query = _rows(True).where(handoffs.c.seat == seat, handoffs.c.to_session == occupant)
    return next(iter(_decoded(db, query)), None)


def _rows(briefs: bool) -> Select[*tuple[Any, ...]]:
    event = handoffs.c.event if briefs else _WITHOUT_BRIEF
    # As bytes, since the driver would fail the whole query on one value that is not UTF-8.
    return select(
        *(handoffs.c.seat, seats.c.project_id, seats.c.agent, seats.c.run_id),
        *(handoffs.c.seq, handoffs.c.at),
        *(cast(event, LargeBinary), cast(handoffs.c.successor, LargeBinary)),
    ).join_from(handoffs, seats, handoffs.c.seat == seats.c.id)


def _decoded(db: Connection, query: Select[*tuple[Any, ...]]) -> list[Handoff]:
    rows = []
    for seat, project_id, agent, run_id, seq, at, event, successor in db.execute(query):
        try:
            measured = Successor.model_validate_json(successor) if successor else None
            handed_off = HandedOff.model_validate_json(event)
            rows.append(
                Handoff(seat, project_id, agent, run_id, seq, float(at), handed_off, measured)
            )
        except (ValidationError, ValueError):
            log.warning("A handoff of %s (event %s) cannot be decoded and is skipped.", seat, seq)
    return rows
