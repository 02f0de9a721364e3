"""Sums of tokens and money. None means not reported, and never turns into zero."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

DASH = "–"
COUNTS = ("input", "output", "cache_read", "cache_write", "total")

N = TypeVar("N", int, float)


def sum_reported(values: Iterable[N | None]) -> N | None:
    reported = [value for value in values if value is not None]
    return sum(reported) if reported else None


@dataclass(frozen=True, slots=True)
class Cost:
    usd: float | None = None
    estimated: bool = False  # Some of it is at list price, not the backend's own figure.
    incomplete: bool = False  # It leaves out usage that has no price.

    def label(self) -> str:
        """$0.41; ~$0.41 if estimated; $0.41+ if incomplete; a dash if unknown."""
        if self.usd is None:
            return DASH
        digits = 4 if 0 < self.usd < 0.005 else 2
        before, after = "~" if self.estimated else "", "+" if self.incomplete else ""
        return f"{before}${self.usd:,.{digits}f}{after}"

    def per(self, count: int) -> "Cost":
        if self.usd is None or not count:
            return Cost()
        return Cost(self.usd / count, self.estimated, self.incomplete)

    def as_json(self) -> dict[str, Any]:
        return {
            "cost_usd": None if self.usd is None else round(self.usd, 8),
            "cost_estimated": self.estimated,
            "cost_incomplete": self.incomplete,
        }


@dataclass(frozen=True, slots=True)
class Tokens:
    input: int | None = None  # Without cached tokens.
    output: int | None = None
    cache_read: int | None = None
    cache_write: int | None = None
    total: int | None = None  # A backend's one combined figure, never a sum of the others.
    approximate: bool = False

    def counts(self) -> tuple[int | None, ...]:
        return self.input, self.output, self.cache_read, self.cache_write, self.total

    def labels(self) -> list[str]:
        return [exact_count(count, self.approximate) for count in self.counts()]

    def as_json(self) -> dict[str, Any]:
        return {**dict(zip(COUNTS, self.counts(), strict=True)), "approximate": self.approximate}


def sum_costs(costs: Iterable[Cost]) -> Cost:
    parts = list(costs)
    return Cost(
        sum_reported(part.usd for part in parts),
        any(part.estimated for part in parts),
        any(part.incomplete for part in parts),
    )


def sum_tokens(tokens: Iterable[Tokens]) -> Tokens:
    parts = list(tokens)
    if not parts:
        return Tokens()
    columns = zip(*(part.counts() for part in parts), strict=True)
    fresh, output, cache_read, cache_write, total = map(sum_reported, columns)
    return Tokens(fresh, output, cache_read, cache_write, total, any(p.approximate for p in parts))


def exact_count(count: int | None, approximate: bool = False) -> str:
    return DASH if count is None else f"{'~' if approximate else ''}{count:,}"


def short_count(count: float | None, approximate: bool = False) -> str:
    """950, 9.8K, 12M, 1.2B."""
    if count is None:
        return DASH
    for unit in ("", "K", "M", "B", "T"):
        if count < 999.5 or unit == "T":
            break
        count /= 1000
    return f"{'~' if approximate else ''}{count:.{int(count < 99.95)}f}".removesuffix(".0") + unit


def cost_notes(cost: Cost) -> list[str]:
    """What the marks in a cost's label mean."""
    notes = ["~$ is an estimate at list price."] if cost.estimated else []
    if cost.incomplete and cost.usd is not None:
        notes.append("+ leaves out usage that has no price.")
    return notes
