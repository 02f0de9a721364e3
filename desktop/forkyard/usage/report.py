"""Usage over a range of days, by backend, model or project."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta, tzinfo
from math import inf
from typing import Any, Literal, TypeVar

from sqlalchemy import ColumnElement, Connection, Integer, and_, case, cast, func, select, true

from forkyard.projects.tables import projects
from forkyard.settings.schema import Settings
from forkyard.usage.amounts import Cost, Tokens, sum_costs, sum_tokens
from forkyard.usage.combined import all_usage, time_span
from forkyard.usage.days import Step, first_day, offsets_between, span_of
from forkyard.usage.repositories import project_finder
from forkyard.usage.tables import reported_usage
from forkyard.usage.totals import priced_sums

Grouping = Literal["backend", "model", "project"]
UNKNOWN = "unknown"
COLUMNS = ("key", "runs", *Tokens().as_json(), *Cost().as_json())

K = TypeVar("K", bound=Hashable)
Cell = tuple[date, str]  # A day and a key.
_EPOCH = date(1970, 1, 1)


@dataclass(frozen=True, slots=True)
class Amount:
    tokens: Tokens
    cost: Cost

    def as_json(self) -> dict[str, Any]:
        return self.tokens.as_json() | self.cost.as_json()


@dataclass(frozen=True)
class Report:
    cells: dict[Cell, Amount]
    runs: list[tuple[list[Cell], int]]  # So many runs spent in just these cells.

    def total(self) -> Amount:
        return sum_amounts(self.cells.values())

    def by_key(self) -> dict[str, Amount]:
        return dict(sorted(self._summed(lambda _, key: key).items()))

    def by_step(self, step: Step) -> dict[date, Amount]:
        return dict(sorted(self._summed(lambda day, _: first_day(day, step)).items()))

    def by_step_and_key(self, step: Step) -> dict[tuple[date, str], Amount]:
        cells = self.cells if step == "day" else self._summed(lambda d, k: (first_day(d, step), k))
        return dict(sorted(cells.items()))

    def rows(self, step: Step | None = None) -> list[dict[str, Any]]:
        """A row with the keys of COLUMNS for each key or, given a step, for each of its dates."""

        def group(day: date, key: str) -> str:
            return first_day(day, step).isoformat() if step else key

        runs = self.run_counts(group)
        amounts = sorted(self._summed(group).items())
        return [{"key": key, "runs": runs[key], **amount.as_json()} for key, amount in amounts]

    def run_counts(self, group: Callable[[date, str], K]) -> Counter[K]:
        counts: Counter[K] = Counter()
        for cells, runs in self.runs:
            counts.update(dict.fromkeys((group(*cell) for cell in cells), runs))
        return counts

    def _summed(self, group: Callable[[date, str], K]) -> dict[K, Amount]:
        return _sum_each((group(*cell), amount) for cell, amount in self.cells.items())


def sum_amounts(amounts: Iterable[Amount]) -> Amount:
    parts = list(amounts)
    if len(parts) == 1:
        return parts[0]
    return Amount(sum_tokens(p.tokens for p in parts), sum_costs(p.cost for p in parts))


def usage_report(
    db: Connection,
    settings: Settings,
    zone: tzinfo,
    by: Grouping = "backend",
    first: date | None = None,
    last: date | None = None,
) -> Report:
    """From the day `first` through the day `last`. A project's key is its path."""
    start, end = span_of(first, last, zone)
    if not (known := time_span(db)):
        return Report({}, [])
    offsets = offsets_between(*known, zone)
    key_for = project_finder(db) if by == "project" else str
    amounts = []
    for part in all_usage(db):
        keys = _day_number(part.c.at, offsets), part.c["folder" if by == "project" else by]
        within = _within(part.c.at, start, end)
        for (day, key), spent, cost in priced_sums(db, settings, part, keys, within):
            amounts.append(
                (
                    (_EPOCH + timedelta(day), key_for(key) if key else UNKNOWN),
                    Amount(spent.tokens(), cost),
                )
            )
    return Report(_sum_each(amounts), _runs(db, by, start, end, offsets))


def _within(at: ColumnElement[Any], start: float, end: float) -> ColumnElement[bool]:
    # For all time, going through the index would only be slower.
    return and_(true(), *([at >= start] if start else []), *([at < end] if end < inf else []))


def _runs(
    db: Connection, by: Grouping, start: float, end: float, offsets: Sequence[tuple[int, int]]
) -> list[tuple[list[Cell], int]]:
    c = reported_usage.c
    key = func.coalesce(projects.c.path if by == "project" else c[by], UNKNOWN)
    cell = func.printf("%d %s", _day_number(c.at, offsets), key)
    of_each_run = (
        select(func.json_group_array(cell.distinct()).label("cells"))
        .select_from(reported_usage.outerjoin(projects, projects.c.id == c.project))
        .where(c.run.is_not(None), _within(c.at, start, end))
        .group_by(c.run)
        .subquery()
    )
    counted = select(of_each_run.c.cells, func.count()).group_by(of_each_run.c.cells)
    return [(list(map(_cell, json.loads(cells))), runs) for cells, runs in db.execute(counted)]


def _cell(text: str) -> Cell:
    day, _, key = text.partition(" ")
    return _EPOCH + timedelta(int(day)), key


def _day_number(at: ColumnElement[Any], offsets: Sequence[tuple[int, int]]) -> ColumnElement[int]:
    changes = ((at >= since, ahead) for since, ahead in reversed(offsets))
    return cast((at + case(*changes, else_=offsets[0][1])) / 86400, Integer)


def _sum_each(amounts: Iterable[tuple[K, Amount]]) -> dict[K, Amount]:
    groups = defaultdict(list)
    for key, amount in amounts:
        groups[key].append(amount)
    return {key: sum_amounts(parts) for key, parts in groups.items()}
