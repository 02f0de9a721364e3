"""What the user chose to see, and the figures for it. All of this runs off the UI thread."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Any, Literal, NamedTuple

from sqlalchemy import Connection

from forkyard.runs.reports.scorecard import Score, cost_per_merge, score_columns, scorecard
from forkyard.settings.schema import Settings
from forkyard.ui.panels.usage.bars import Bars, Measure, bars_of, names_of
from forkyard.usage.amounts import Cost
from forkyard.usage.days import Step, day_of, first_day, span_of, zone_named
from forkyard.usage.quota import Quota, quotas
from forkyard.usage.report import COLUMNS, Amount, Grouping, Report, usage_report


@dataclass(frozen=True)
class Choice:
    page: Literal["tokens", "cost", "scorecard", "limits"] = "tokens"
    with_cache: bool = False
    by: Grouping = "backend"
    step: Step | None = None  # With none, it suits the range.
    days: int | tuple[date, date] | None = None  # The last so many, these, or all.

    @property
    def measure(self) -> Measure:
        if self.page == "cost":
            return "cost"
        return "all_tokens" if self.with_cache else "tokens"

    def range_on(self, today: date) -> tuple[date | None, date | None]:
        if isinstance(self.days, int):
            return today - timedelta(self.days - 1), today
        return self.days or (None, None)


class Line(NamedTuple):
    """A row of the table. The total has no key."""

    key: str | None
    name: str
    runs: int
    amount: Amount
    per_merge: Cost


@dataclass(frozen=True)
class View:
    choice: Choice
    report: Report
    bars: Bars
    lines: list[Line]
    scores: list[Score]
    day_ends: float  # From then on, a range such as the last 7 days has moved.
    quotas: Sequence[Quota] = ()
    cpu_seconds: float = 0  # That loading it took.

    def exported(self) -> tuple[list[str], list[dict[str, Any]]]:
        """The columns and rows behind what is shown: a row for each part of each bar."""
        if self.choice.page == "scorecard":
            return score_columns(), [score.as_json() for score in self.scores]
        step = self.bars.step
        runs = self.report.run_counts(lambda day, key: (first_day(day, step), key))
        return ["date", *COLUMNS], [
            {"date": day.isoformat(), "key": key, "runs": runs[day, key], **amount.as_json()}
            for (day, key), amount in self.report.by_step_and_key(step).items()
        ]


def load_view(db: Connection, settings: Settings, choice: Choice, now: float) -> View:
    began = time.thread_time()
    view = _view(db, settings, choice, now)
    return replace(view, quotas=quotas(db, now), cpu_seconds=time.thread_time() - began)


def _view(db: Connection, settings: Settings, choice: Choice, now: float) -> View:
    zone = zone_named(settings.usage.timezone)
    today = day_of(now, zone)
    (first, last), day_ends = choice.range_on(today), span_of(today, today, zone)[1]
    span = span_of(first, last, zone)
    report = usage_report(db, settings, zone, choice.by, first, last)
    bars = bars_of(report, choice.by, choice.measure, choice.step, first, last)
    if choice.page == "scorecard":
        return View(choice, report, bars, [], scorecard(db, settings, span), day_ends)
    per_merge = cost_per_merge(db, settings, span, choice.by)
    runs, amounts = report.run_counts(lambda _, key: key), report.by_key()
    names = names_of(list(amounts), choice.by)
    # Backends are in id order. Of many models or projects, those with a colour come first.
    keys = list(amounts) if choice.by == "backend" else bars.ranked
    lines = [Line(k, names[k], runs[k], amounts[k], per_merge.get(k, Cost())) for k in keys]
    if len(lines) > 1:
        all_runs = report.run_counts(lambda *_: True)[True]
        lines.append(Line(None, "Total", all_runs, report.total(), Cost()))
    return View(choice, report, bars, lines, [], day_ends)
