"""The log of handoffs: one row per swap."""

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
    (func.json_valid(handoffs.c.swap), func.json_replace(handoffs.c.swap, "$.brief", "")),
    else_=handoffs.c.swap,
)


@dataclass(frozen=True)
class Handoff:
    seat: str
    project_id: str
    agent: str
    run_id: str | None
    seq: int
    at: float
    swap: HandedOff
    successor: Successor | None  # None until it is measured.

    def as_json(self) -> dict[str, Any]:
        swap = self.swap.model_dump()
        return {
            "seat": self.seat,
            "run": self.run_id,
            "from": swap.pop("from_session"),
            "to": swap.pop("to_session"),
            "at": iso_time(self.at),
            **swap,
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
    """The swap that gave this session the seat."""
    query = _rows(True).where(handoffs.c.seat == seat, handoffs.c.to_session == occupant)
    return next(iter(_decoded(db, query)), None)


def _rows(briefs: bool) -> Select[*tuple[Any, ...]]:
    swap = handoffs.c.swap if briefs else _WITHOUT_BRIEF
    # As bytes, since the driver would fail the whole query on one value that is not UTF-8.
    return select(
        *(handoffs.c.seat, seats.c.project_id, seats.c.agent, seats.c.run_id),
        *(handoffs.c.seq, handoffs.c.at),
        *(cast(swap, LargeBinary), cast(handoffs.c.successor, LargeBinary)),
    ).join_from(handoffs, seats, handoffs.c.seat == seats.c.id)


def _decoded(db: Connection, query: Select[*tuple[Any, ...]]) -> list[Handoff]:
    rows = []
    for seat, project_id, agent, run_id, seq, at, swap, successor in db.execute(query):
        try:
            measured = Successor.model_validate_json(successor) if successor else None
            swapped = HandedOff.model_validate_json(swap)
            rows.append(Handoff(seat, project_id, agent, run_id, seq, float(at), swapped, measured))
        except (ValidationError, ValueError):
            log.warning("A handoff of %s (event %s) cannot be decoded and is skipped.", seat, seq)
    return rows
