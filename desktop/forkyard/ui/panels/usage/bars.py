"""A report as stacked bars, and its figures in words."""

import math
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal, NamedTuple

from forkyard.api.values.reports import Amount, Grouping, Report, sum_amounts
from forkyard.api.values.usage import Cost, Step, cost_notes, short_count, steps_between, sum_costs

Measure = Literal["tokens", "all_tokens", "cost"]
TITLES = {
    "tokens": "Tokens in and out",
    "all_tokens": "Tokens with cache",
    "cost": "Cost",
}
COLOURED = 7  # Models or projects. The rest share one grey.
OTHERS = ""
_COUNT_NAMES = ("in", "out", "cache read", "cache write", "combined")


class Segment(NamedTuple):
    key: str
    size: float
    combined: bool  # A backend's one figure for input and output, which is drawn apart.


@dataclass(frozen=True)
class Bar:
    start: date
    amounts: dict[str, Amount]
    segments: list[Segment]

    @property
    def size(self) -> float:
        return sum(segment.size for segment in self.segments)


@dataclass(frozen=True)
class Bars:
    by: Grouping
    measure: Measure
    step: Step
    bars: list[Bar]
    ranked: list[str]  # Every key, the largest first.
    names: dict[str, str]  # Of the keys that are drawn, in the order of the stack.
    cost: Cost

    def ticks(self) -> list[float]:
        """Round values for the axis, from zero to the tallest bar or above."""
        tallest = max((bar.size for bar in self.bars), default=0)
        if not tallest:
            return [0]
        least = max(tallest / 3, 0.01 if self.measure == "cost" else 1)
        power = 10 ** math.floor(math.log10(least))
        gap = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)
        return [number * gap for number in range(math.ceil(tallest / gap) + 1)]

    def tick_label(self, value: float) -> str:
        if self.measure != "cost":
            return short_count(value)
        return f"${value:.2f}" if round(value, 2) % 1 else f"${short_count(value)}"

    def date_label(self, day: date) -> str:
        if self.step == "month":
            return f"{day:%b %Y}"
        spans_years = self.bars[0].start.year != self.bars[-1].start.year
        return f"{day.day} {day:%b %Y}" if spans_years else f"{day.day} {day:%b}"

    def describe(self, bar: Bar) -> str:
        day = f"{bar.start.day} {bar.start:%B %Y}"
        title = {"day": day, "week": f"Week of {day}", "month": f"{bar.start:%B %Y}"}[self.step]
        lines = [f"{self.names[key]}: {exact(each)}" for key, each in bar.amounts.items()]
        notes = cost_notes(sum_costs(each.cost for each in bar.amounts.values()))
        return "\n".join([title, *(lines or ["No usage"]), *notes])


def exact(amount: Amount) -> str:
    counts = zip(_COUNT_NAMES, amount.tokens.counts(), amount.tokens.labels(), strict=True)
    parts = [f"{text} {name}" for name, count, text in counts if count is not None]
    cost = "no price" if amount.cost.usd is None else amount.cost.label()
    return " · ".join([*(parts or ["tokens not reported"]), cost])


def bars_of(
    report: Report,
    by: Grouping,
    measure: Measure,
    step: Step | None,
    first: date | None,
    last: date | None,
) -> Bars:
    if not (days := [day for day, _ in report.cells]):
        return Bars(by, measure, step or "day", [], [], {}, Cost())
    last = last or max(days)
    first = first or min(*days, last - timedelta(13))  # One lone bar makes a poor chart.
    length = (last - first).days
    step = step or ("day" if length < 62 else "week" if length < 430 else "month")
    totals = report.by_key()
    ranked = sorted(totals, key=lambda key: -sum(_sizes(totals[key], measure)))
    names = names_of(list(totals), by)
    if by != "backend":
        names = {key: names[key] for key in ranked[:COLOURED]}
        names |= {OTHERS: "Others"} if len(ranked) > COLOURED else {}
    stacks: dict[date, dict[str, list[Amount]]] = defaultdict(lambda: defaultdict(list))
    for (day, key), amount in report.by_step_and_key(step).items():
        stacks[day][key if key in names else OTHERS].append(amount)
    bars = [
        _bar(
            day,
            {key: sum_amounts(stacks[day][key]) for key in names if key in stacks[day]},
            measure,
        )
        for day in steps_between(first, last, step)
    ]
    return Bars(by, measure, step, bars, ranked, names, sum_amounts(totals.values()).cost)


def names_of(keys: list[str], by: Grouping) -> dict[str, str]:
    """A project goes by its folder's name, unless another has that name too."""
    if by != "project":
        return {key: key for key in keys}
    short = {key: re.split(r"[/\\]", key.rstrip("/\\"))[-1] or key for key in keys}
    uses = Counter(short.values())
    return {key: name if uses[name] == 1 else key for key, name in short.items()}


def _bar(start: date, amounts: dict[str, Amount], measure: Measure) -> Bar:
    segments = [
        Segment(key, size, combined)
        for key, amount in amounts.items()
        for size, combined in zip(_sizes(amount, measure), (False, True), strict=True)
        if size
    ]
    return Bar(start, amounts, segments)


def _sizes(amount: Amount, measure: Measure) -> tuple[float, float]:
    """Of what is split into input and output, and of what is combined."""
    if measure == "cost":
        return amount.cost.usd or 0, 0
    split = amount.tokens.counts()[: 4 if measure == "all_tokens" else 2]
    return sum(filter(None, split)), amount.tokens.total or 0
