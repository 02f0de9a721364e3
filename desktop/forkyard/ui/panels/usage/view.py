"""What the user chose to see, and the figures for it. All of this runs off the UI thread."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple

from forkyard import api
from forkyard.api.requests import Call
from forkyard.api.usage import Days, Figures
from forkyard.api.values.projects import Quota
from forkyard.api.values.reports import COLUMNS, Amount, Grouping, Report, Score, score_columns
from forkyard.api.values.usage import Cost, Step, first_day
from forkyard.ui.panels.usage.bars import Bars, Measure, bars_of, names_of


@dataclass(frozen=True)
class Choice:
    page: Literal["tokens", "cost", "scorecard", "limits"] = "tokens"
    with_cache: bool = False
    by: Grouping = "backend"
    step: Step | None = None  # With none, it suits the range.
    days: Days = None

    @property
    def measure(self) -> Measure:
        if self.page == "cost":
            return "cost"
        return "all_tokens" if self.with_cache else "tokens"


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
    quotas: Sequence[Quota]
    cpu_seconds: float  # That loading it took.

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


def load_view(choice: Choice) -> Call[View]:
    reading = api.usage.figures(choice.by, choice.days, with_scores=choice.page == "scorecard")
    return reading.then(partial(_view, choice))


def _view(choice: Choice, found: Figures) -> View:
    began, report, per_merge = time.thread_time(), found.report, found.per_merge
    bars = bars_of(report, choice.by, choice.measure, choice.step, found.first, found.last)
    runs, amounts = report.run_counts(lambda _, key: key), report.by_key()
    names = names_of(list(amounts), choice.by)
    # Backends are in id order. Of many models or projects, those with a colour come first.
    keys = list(amounts) if choice.by == "backend" else bars.ranked
    lines = [Line(k, names[k], runs[k], amounts[k], per_merge.get(k, Cost())) for k in keys]
    if len(lines) > 1:
        all_runs = report.run_counts(lambda *_: True)[True]
        lines.append(Line(None, "Total", all_runs, report.total(), Cost()))
    seconds = found.cpu_seconds + time.thread_time() - began
    return View(choice, report, bars, lines, found.scores, found.day_ends, found.quotas, seconds)
