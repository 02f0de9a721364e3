"""List prices from genai-prices' bundled data, which is slow to load and large.

So it loads only for a model that the cache file has not seen, and in a helper process unless
this process is about to end anyway.
"""

import gc
import json
import re
import sys
import threading
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime, time
from functools import cache
from pathlib import Path
from typing import Any, TypedDict

import msgspec

from forkyard.system import folders
from forkyard.system.files import write_atomically
from forkyard.system.helper import Helper
from forkyard.system.model_names import split_tier

_RATE_NAMES = ("input", "output", "cache_read", "cache_write", "cache_write_1h")


class Period(TypedDict):
    """A model's prices. Of those that apply at a time, the last wins."""

    since: float
    hours: list[int] | None  # From and until, in seconds of the UTC day.
    # For each of _RATE_NAMES: [prompts above this size, dollars per million tokens], ascending.
    rates: list[list[list[float]] | None]


_known: dict[str, list[Period]] = {}
_looking_up = threading.Lock()


def periods_of(models: Collection[str]) -> dict[str, list[Period]]:
    """A model that the list does not have has no periods."""
    if any(model not in _known for model in models):
        with _looking_up:
            _known.update(_read_cache())
            if new := [model for model in models if model not in _known]:
                _known.update(look_up(new) if "genai_prices" in sys.modules else _ask_helper(new))
                _write_cache()
    return {model: _known[model] for model in models}


def load_here() -> None:
    """Load the list in this process: for a brief, idle one that is sure to need it."""
    if not _read_cache():
        look_up([])


def _ask_helper(models: list[str]) -> dict[str, list[Period]]:
    helper = Helper()
    try:
        helper.call(gc.disable)  # The list is all new objects, and no garbage.
        return helper.call(look_up, models)
    finally:
        helper.stop()


def look_up(models: list[str]) -> dict[str, list[Period]]:
    from genai_prices.data_snapshot import get_snapshot

    snapshot = get_snapshot()
    found: dict[str, list[Period]] = {model: [] for model in models}
    for model in models:
        plain, tier = split_tier(model)
        for name in (plain, _plain_name(plain)):
            with suppress(LookupError):
                found[model] = _periods(
                    snapshot.find_provider_model(name, None, None, None)[1], tier
                )
                break
    return found


def _periods(listed: Any, tier: set[str]) -> list[Period]:
    if tier:
        # With no price for the tier there is none: the ordinary one would be false.
        variants = (
            v for v in listed.price_variants or () if tier.intersection(map(str, v.when.values()))
        )
        return [_period(v.prices, v.constraint) for v in variants if len(v.when) == 1]
    if isinstance(listed.prices, list):
        return [_period(each.prices, each.constraint) for each in listed.prices]
    return [_period(listed.prices, None)]


def _plain_name(model: str) -> str:
    """Without a provider in front, as in us.anthropic.NAME or google/NAME, or [1m] behind."""
    return re.sub(r"^.*/|^(\w+\.)?anthropic\.|\[\w+\]$", "", model)


def _period(prices: Any, constraint: Any) -> Period:
    rates = [_steps(getattr(prices, f"{name}_mtok")) for name in _RATE_NAMES]
    period = Period(since=0, hours=None, rates=rates)
    if hasattr(constraint, "start_date"):
        period["since"] = datetime.combine(constraint.start_date, time(), UTC).timestamp()
    elif constraint:
        period["hours"] = [_utc_second(constraint.start_time), _utc_second(constraint.end_time)]
    return period


def _steps(price: Any) -> list[list[float]] | None:
    if price is None:
        return None
    tiers = [[tier.start, float(tier.price)] for tier in getattr(price, "tiers", [])]
    return [[-1, float(getattr(price, "base", price))], *tiers]


def _utc_second(moment: time) -> int:
    on_a_day = datetime.combine(datetime(2000, 1, 1), moment, moment.tzinfo or UTC)
    return int(on_a_day.timestamp()) % 86400


@cache
def _list_version() -> str:
    from importlib.metadata import version

    return version("genai-prices")


def _cache_file() -> Path:
    return folders.data("prices") / f"{_list_version()}.json"


def _read_cache() -> dict[str, list[Period]]:
    try:
        return msgspec.json.decode(_cache_file().read_bytes(), type=dict[str, list[Period]])
    except (OSError, ValueError):
        return {}


def _write_cache() -> None:
    with suppress(OSError):
        write_atomically(_cache_file(), json.dumps(_known).encode())
