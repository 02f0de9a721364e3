"""What usage cost: the backend's own figure, else the user's price, else the list's."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from forkyard.settings.schema import Price
from forkyard.usage.amounts import Cost, Tokens
from forkyard.usage.list_prices import Period, periods_of


class Spent(NamedTuple):
    """Requests that are priced alike, summed. Either all have the backend's own cost, or none."""

    model: str | None
    at: float
    band: int
    input: int | None
    output: int | None
    cache_read: int | None
    cache_write: int | None
    cache_write_1h: int | None
    total: int | None
    approximate: bool
    cost_usd: float | None

    def tokens(self) -> Tokens:
        split = self.input, self.output, self.cache_read, self.cache_write
        return Tokens(*split, self.total, bool(self.approximate))


class Prices:
    def __init__(self, overrides: Mapping[str, Price], models: Iterable[str | None]) -> None:
        """`models` are those that need an estimate."""
        own = {name.lower(): [_as_period(price)] for name, price in overrides.items()}
        names = {model for model in models if model}
        self._periods = periods_of([name for name in names if name.lower() not in own])
        self._periods |= {name: own[name.lower()] for name in names if name.lower() in own}
        self._rates: dict[tuple[str | None, int, float], tuple[float, ...]] = {}

    def knows(self, model: str) -> bool:
        return bool(self._periods.get(model))

    def changing(self) -> list[str]:
        """The models whose price depends on the time."""
        return [model for model, periods in self._periods.items() if len(periods) > 1]

    def cost_of(self, spent: Spent) -> Cost:
        if spent.cost_usd is not None:
            return Cost(spent.cost_usd)
        periods = self._periods.get(spent.model or "")
        # A combined figure cannot be priced, as output costs several times what input does.
        if not periods or (spent.input is None and spent.output is None):
            return Cost(incomplete=True)
        alike = spent.model, spent.band, spent.at if len(periods) > 1 else 0
        if not (rates := self._rates.get(alike)):
            rates = self._rates[alike] = _rates(periods, spent.at, spent.band)
        for_an_hour = min(spent.cache_write_1h or 0, spent.cache_write or 0)
        briefly = (spent.cache_write or 0) - for_an_hour
        counts = (spent.input, spent.output, spent.cache_read, briefly, for_an_hour)
        usd = sum(count * rate for count, rate in zip(counts, rates, strict=True) if count) / 1e6
        partial = spent.total is not None or spent.input is None or spent.output is None
        return Cost(usd, estimated=True, incomplete=partial)


def _as_period(price: Price) -> Period:
    rates = (price.input, price.output, price.cache_read, price.cache_write, None)
    return Period(since=0, hours=None, rates=[None if r is None else [[-1, r]] for r in rates])


def _rates(periods: Sequence[Period], at: float, band: int) -> tuple[float, ...]:
    period = next((each for each in reversed(periods) if _applies(each, at)), periods[0])
    fresh, output, read, write, write_1h = (_rate(steps, band) for steps in period["rates"])
    # Without a cache rate, cached tokens cost what other input does.
    fresh = fresh or 0.0
    write = fresh if write is None else write
    read = fresh if read is None else read
    return fresh, output or 0.0, read, write, write if write_1h is None else write_1h


def _rate(steps: Sequence[Sequence[Any]] | None, band: int) -> float | None:
    return next((rate for above, rate in reversed(steps or ()) if band > above), None)


def _applies(period: Period, at: float) -> bool:
    if not period["hours"]:
        return at >= period["since"]
    start, end = period["hours"]
    return (at - start) % 86400 < (end - start) % 86400
