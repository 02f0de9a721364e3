"""What was spent, the scorecard, and the limits of subscriptions."""

import time
from dataclasses import dataclass
from datetime import date, timedelta

from sqlalchemy import Connection

from forkyard.api.requests import Progress, request
from forkyard.api.transcripts import begun
from forkyard.ledger.store import Ledger
from forkyard.reports.scorecard import Score, cost_per_merge, scorecard
from forkyard.settings.files import usable_settings, user_settings
from forkyard.usage import quota
from forkyard.usage.amounts import Cost
from forkyard.usage.days import day_of, span_of, zone_named
from forkyard.usage.list_prices import load_here
from forkyard.usage.quota import Quota
from forkyard.usage.report import Grouping, Report, usage_report
from forkyard.usage.transcripts.reading import Reading
from forkyard.usage.transcripts.store import Imported, store_reading

Days = int | tuple[date, date] | None  # The last so many, these, or all.


@dataclass(frozen=True)
class Figures:
    report: Report
    first: date | None
    last: date | None
    day_ends: float  # From then on, a range such as the last 7 days has moved.
    scores: list[Score]
    per_merge: dict[str, Cost]
    quotas: list[Quota]
    cpu_seconds: float  # That reading them took.


def range_on(today: date, days: Days) -> tuple[date | None, date | None]:
    return (today - timedelta(days - 1), today) if isinstance(days, int) else days or (None, None)


@request
def figures(ledger: Ledger, by: Grouping, days: Days, *, with_scores: bool) -> Figures:
    began, now, settings = time.thread_time(), ledger.clock(), usable_settings()
    zone = zone_named(settings.usage.timezone)
    today = day_of(now, zone)
    first, last = range_on(today, days)
    span = span_of(first, last, zone)
    with ledger.read() as db:
        return Figures(
            usage_report(db, settings, zone, by, first, last),
            first,
            last,
            span_of(today, today, zone)[1],
            scorecard(db, settings, span) if with_scores else [],
            {} if with_scores else cost_per_merge(db, settings, span, by),
            quota.quotas(db, now),
            time.thread_time() - began,
        )


quotas = request(quota.quotas)


@request
def report(
    db: Connection, by: Grouping, first: date | None, last: date | None, timezone: str | None
) -> Report:
    settings = user_settings()
    return usage_report(
        db, settings, zone_named(timezone or settings.usage.timezone), by, first, last
    )


@request
def scores(
    db: Connection, first: date | None, last: date | None, timezone: str | None
) -> list[Score]:
    settings = user_settings()
    return scorecard(
        db, settings, span_of(first, last, zone_named(timezone or settings.usage.timezone))
    )


@request
def count(
    ledger: Ledger, progress: Progress | None = None, *, newest_only: bool = False
) -> Imported:
    """Read what is new in the transcripts. `progress` is told the bytes done, and their total."""
    if begun and begun[-1].is_large:
        load_here()
    with begun.pop() if begun else Reading(newest_only=newest_only) as reading:
        return store_reading(ledger, reading, progress)
