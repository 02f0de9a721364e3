"""A seat's context fill over time, read a little more on each look and kept short."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from sqlalchemy import Connection, func, select

from forkyard.ledger.schema import events
from forkyard.seats.events import FillReported

MOST_POINTS = 1_000


@dataclass(frozen=True, slots=True)
class Point:
    seq: int
    at: float
    session: str | None
    tokens: int
    window: int
    at_percent: int

    @property
    def percent(self) -> float:
        return 100 * self.tokens / self.window


@dataclass(frozen=True)
class FillHistory:
    seat: str
    points: tuple[Point, ...] = ()
    read_to: int = 0
    has_unknown_window: bool = False


def extended(db: Connection, curve: FillHistory) -> FillHistory:
    # SQLite takes the payloads apart, as decoding a year of them here would hold the GIL.
    figures = (
        func.json_extract(events.c.payload, f"$.{key}")
        for key in ("tokens", "window", "at_percent")
    )
    query = select(events.c.seq, events.c.at, events.c.session, *figures).where(
        events.c.subject == curve.seat,
        events.c.seq > curve.read_to,
        events.c.kind + "" == FillReported.kind,
        func.json_valid(events.c.payload),
    )
    points, read_to, unknown = list(curve.points), curve.read_to, curve.has_unknown_window
    for row in db.execute(query.order_by(events.c.seq)):
        read_to = row[0]
        if all(isinstance(figure, int) for figure in row[3:]) and row[4] > 0:
            points.append(Point(*row))
        else:
            unknown = True
    while len(points) > MOST_POINTS:
        fewer = _thinned(points)
        points = fewer if len(fewer) < len(points) else points[-MOST_POINTS:]
    return FillHistory(curve.seat, tuple(points), read_to, unknown)


def sessions_of(points: Sequence[Point]) -> list[list[Point]]:
    return [list(group) for _, group in groupby(points, lambda point: point.session)]


def _thinned(points: list[Point]) -> list[Point]:
    """About half of the points. Each session keeps its first, its last and its peak."""
    kept = []
    for first, *rest in sessions_of(points):
        middle = rest[:-1]
        pairs = (middle[n : n + 2] for n in range(0, len(middle), 2))
        kept += [first, *(max(pair, key=lambda point: point.percent) for pair in pairs), *rest[-1:]]
    return kept
