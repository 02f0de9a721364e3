"""Which backend and model gives the most merged work for the money."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any

from sqlalchemy import CTE, ColumnElement, Connection, func, select

from forkyard.projects.tables import projects
from forkyard.runs.status import ACTIVE, ME, RunStatus
from forkyard.runs.tables import runs
from forkyard.settings.schema import Settings
from forkyard.system.text import duration
from forkyard.usage.amounts import DASH, Cost, sum_costs
from forkyard.usage.report import UNKNOWN, Grouping
from forkyard.usage.tables import reported_usage
from forkyard.usage.totals import costs_by

ROLES = ("author", "repair", "review", "handoff")
HEADINGS = (
    *("Backend", "Model", "Runs", "First try", "Merged", "Median", "Per merge"),
    *(role.capitalize() for role in ROLES),
)
SMALL_SAMPLE = 20

Span = tuple[float, float]
Group = tuple[Any, ...]

# Whether an imported run was merged is not known.
_TRACKED = runs.c.origin == "forkyard"


@dataclass(frozen=True)
class Score:
    backend: str
    model: str | None
    runs: int
    approved_first: int
    tracked: int  # The runs of which it is known whether they were merged.
    merged: int
    median_seconds: float | None
    per_merge: Cost  # What all tracked runs cost, the failed ones too, over the number merged.
    per_merge_by_role: dict[str, Cost]

    def labels(self) -> list[str]:
        """In the order of HEADINGS."""
        return [
            *(self.backend, self.model or DASH, f"{self.runs:,}"),
            *(_share(self.approved_first, self.runs), _share(self.merged, self.tracked)),
            DASH if self.median_seconds is None else duration(self.median_seconds),
            self.per_merge.label(),
            *(self.per_merge_by_role[role].label() for role in ROLES),
        ]

    def as_json(self) -> dict[str, Any]:
        per_merge = {"cost": self.per_merge, **self.per_merge_by_role}
        return {
            "backend": self.backend,
            "model": self.model,
            "runs": self.runs,
            "approved_first": self.approved_first,
            "tracked": self.tracked,
            "merged": self.merged,
            "median_seconds": self.median_seconds,
            **{f"{name}_per_merge_usd": c.as_json()["cost_usd"] for name, c in per_merge.items()},
            "cost_estimated": self.per_merge.estimated,
            "cost_incomplete": self.per_merge.incomplete,
        }


def scorecard(db: Connection, settings: Settings, span: Span) -> list[Score]:
    """By the author's backend and model, of the ended runs that were started within `span`."""
    by = ("backend", "model")
    ended = _ended_runs(span, by)
    keys = [ended.c[name] for name in by]
    tallies = [func.count().filter(ended.c[name]) for name in ("first_try", "tracked", "merged")]
    times = func.group_concat(ended.c.seconds)
    query = select(*keys, func.count(), *tallies, times).group_by(*keys).order_by(*keys)
    rows: Sequence[Any] = db.execute(query).all()
    spent = _spent(db, settings, span, by)
    return [
        Score(
            backend=backend,
            model=model,
            runs=count,
            approved_first=first_try,
            tracked=tracked,
            merged=merged,
            median_seconds=round(median(map(float, seconds.split(","))), 3) if seconds else None,
            per_merge=sum_costs(spent[backend, model].values()).per(merged),
            per_merge_by_role=_per_merge_by_role(spent[backend, model], merged),
        )
        for backend, model, count, first_try, tracked, merged, seconds in rows
    ]


def cost_per_merge(db: Connection, settings: Settings, span: Span, by: Grouping) -> dict[str, Cost]:
    ended = _ended_runs(span, [by], runs.c.status == RunStatus.MERGED)
    merges = db.execute(select(ended.c[by], func.count()).group_by(ended.c[by])).all()
    spent = _spent(db, settings, span, [by]) if merges else {}
    return {key or UNKNOWN: sum_costs(spent[key,].values()).per(count) for key, count in merges}


def score_columns() -> list[str]:
    nothing = Score("", None, 0, 0, 0, 0, None, Cost(), dict.fromkeys(ROLES, Cost()))
    return list(nothing.as_json())


def _share(count: int, among: int) -> str:
    if not among:
        return DASH
    return f"{count} of {among}" if among < SMALL_SAMPLE else f"{count / among:.0%}"


def _per_merge_by_role(spent: Mapping[str, Cost], merged: int) -> dict[str, Cost]:
    # Nothing spent in a role is zero. Spending that has no price stays unknown.
    nothing = Cost(0) if any(cost.usd is not None for cost in spent.values()) else Cost()
    return {role: spent.get(role, nothing).per(merged) for role in ROLES}


def _spent(
    db: Connection, settings: Settings, span: Span, by: Sequence[str]
) -> dict[Group, dict[str, Cost]]:
    """What each group's tracked runs cost, by role."""
    ended, used = _ended_runs(span, by, _TRACKED), reported_usage.c
    keys = [*(ended.c[name] for name in by), used.role]
    spent: dict[Group, dict[str, Cost]] = defaultdict(dict)
    for key, cost in costs_by(db, settings, keys, used.run == ended.c.id).items():
        spent[key[:-1]][key[-1]] = cost
    return spent


def _ended_runs(span: Span, by: Sequence[str], *conditions: ColumnElement[bool]) -> CTE:
    path = select(projects.c.path).where(projects.c.id == runs.c.project_id).scalar_subquery()
    keys = {"backend": runs.c.author, "model": _main_model(), "project": path}
    query = select(
        runs.c.id,
        *(keys[name].label(name) for name in by),
        (runs.c.approved_attempt == 1).label("first_try"),
        _TRACKED.label("tracked"),
        (runs.c.status == RunStatus.MERGED).label("merged"),
        runs.c.work_seconds.label("seconds"),
    ).where(
        # A run that only answered a question was never meant to be merged.
        runs.c.status.not_in([*ACTIVE, RunStatus.ANSWERED]),
        runs.c.author != ME,
        # A goal's final run only reviews what its tasks wrote, and they are counted.
        runs.c.goal_id.is_(None) | runs.c.target.endswith("goal-" + runs.c.goal_id),
        runs.c.created_at >= span[0],
        runs.c.created_at < span[1],
        *conditions,
    )
    # Or SQLite would work out a run's model again for each of its requests.
    return query.cte("ended").prefix_with("MATERIALIZED")


def _main_model() -> ColumnElement[Any]:
    """The model that wrote most: a run's own may be an alias, or none."""
    c = reported_usage.alias().c
    wrote_most = (
        select(c.model)
        .where(c.run == runs.c.id, c.backend == runs.c.author)
        .where(c.role.in_(["author", "repair"]), c.model.is_not(None))
        .group_by(c.model)
        .order_by(func.sum(c.output).desc())
        .limit(1)
    )
    return func.coalesce(wrote_most.scalar_subquery(), runs.c.model)
