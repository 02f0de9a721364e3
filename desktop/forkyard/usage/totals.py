"""What Forkyard's own runs and leads spent. Cheap enough to ask after every request."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    FromClause,
    Integer,
    case,
    cast,
    func,
    null,
    select,
)

from forkyard.settings.schema import Settings
from forkyard.usage.amounts import COUNTS, Cost, Tokens, sum_costs
from forkyard.usage.days import day_of, span_of, zone_named
from forkyard.usage.keys import SLOT_SECONDS
from forkyard.usage.prices import Prices, Spent
from forkyard.usage.tables import TRANSCRIPT_COUNTS, reported_usage

ROLES = ("author", "repair", "review", "handoff", "lead")


@dataclass(frozen=True)
class RunUsage:
    backend: str
    role: str
    tokens: Tokens

    def as_json(self) -> dict[str, Any]:
        return {"backend": self.backend, "role": self.role, **self.tokens.as_json()}


def run_usage(db: Connection, run_id: str) -> list[RunUsage]:
    """A row for each backend and role, in the order of ROLES."""
    c = reported_usage.c
    sums = (func.sum(c[name]) for name in COUNTS)
    query = select(*sums, func.max(c.approximate), c.backend, c.role).where(c.run == run_id)
    rows = db.execute(query.group_by(c.backend, c.role).order_by(c.backend))
    usage = [RunUsage(row.backend, row.role, Tokens(*row[:-2])) for row in rows]
    return sorted(usage, key=lambda row: ROLES.index(row.role) if row.role in ROLES else len(ROLES))


def models_of(db: Connection, run_id: str) -> list[str]:
    """The models that really answered a run's author, the most used first."""
    c = reported_usage.c
    own = c.run == run_id, c.model.is_not(None), c.role != "review"
    query = select(c.model).where(*own).group_by(c.model).order_by(func.count().desc())
    return list(db.scalars(query))


def run_cost(db: Connection, run_id: str, settings: Settings) -> Cost:
    return costs_by(db, settings, [], reported_usage.c.run == run_id).get((), Cost())


def cost_today(db: Connection, settings: Settings, now: float) -> Cost:
    """Since the user's midnight. Work that Forkyard did not start is left out."""
    return costs_by(db, settings, [], todays_usage(settings, now)).get((), Cost())


def todays_usage(settings: Settings, now: float) -> ColumnElement[bool]:
    zone = zone_named(settings.usage.timezone)
    today = day_of(now, zone)
    start, end = span_of(today, today, zone)
    return (reported_usage.c.at >= start) & (reported_usage.c.at < end)


def costs_by(
    db: Connection,
    settings: Settings,
    keys: Sequence[ColumnElement[Any]],
    where: ColumnElement[bool],
) -> dict[tuple[Any, ...], Cost]:
    """The cost of the reported usage that `where` picks, for each value of `keys`."""
    costs = defaultdict(list)
    for key, _, cost in priced_sums(db, settings, reported_usage, keys, where):
        costs[key].append(cost)
    return {key: sum_costs(parts) for key, parts in costs.items()}


def priced_sums(
    db: Connection,
    settings: Settings,
    source: FromClause,
    keys: Sequence[ColumnElement[Any]],
    where: ColumnElement[bool],
) -> list[tuple[tuple[Any, ...], Spent, Cost]]:
    """One or more sums for each value of `keys`."""
    c = source.c
    model: ColumnElement[Any] = c.model
    if settings.prices:  # Usage that names no model can be priced under its backend's name.
        model = func.coalesce(model, case((c.backend.in_(settings.prices), c.backend)))
    alike = [model, c.band, c.cost_usd.is_(None), c.input.is_(None) | c.output.is_(None)]

    def summed(*more: ColumnElement[Any]) -> list[tuple[tuple[Any, ...], Spent]]:
        query = select(*keys, model, *_sums(source)).where(where).group_by(*keys, *alike, *more)
        return [
            (row[: len(keys)], Spent._make(row[len(keys) :])) for row in db.execute(query).all()
        ]

    found = summed()
    prices = Prices(settings.prices, (spent.model for _, spent in found if spent.cost_usd is None))
    if changing := prices.changing():
        found = summed(case((c.model.in_(changing), cast(c.at / SLOT_SECONDS, Integer))))
    return [(key, spent, prices.cost_of(spent)) for key, spent in found]


def _sums(source: FromClause) -> list[ColumnElement[Any]]:
    c = source.c
    counts = (func.sum(c[name]) if name in c else null() for name in (*TRANSCRIPT_COUNTS, "total"))
    return [func.min(c.at), c.band, *counts, func.max(c.approximate), func.sum(c.cost_usd)]
