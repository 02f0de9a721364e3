"""Claude's usage in one turn, with each request counted once.

The stream shows most requests, but neither a subagent's output nor a compaction. Each result
sums all since the last one, so what it has beyond the requests shown becomes one more row.
"""

import uuid
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from forkyard.backends.common.wire import Json
from forkyard.backends.events import Used
from forkyard.system.message_ids import is_anthropics, relayed_id
from forkyard.system.model_names import in_tier

# Each count's name in a message, and in a result.
_NAMES = {
    "input": ("input_tokens", "inputTokens"),
    "output": ("output_tokens", "outputTokens"),
    "cache_read": ("cache_read_input_tokens", "cacheReadInputTokens"),
    "cache_write": ("cache_creation_input_tokens", "cacheCreationInputTokens"),
}


def _request_id(message: Json) -> str:
    if not (key := message["id"].text) or is_anthropics(key):
        return key
    names = (_NAMES[field][0] for field in ("input", "cache_read", "cache_write"))
    return relayed_id(key, tuple(message["usage"][name].count for name in names))


class Meter:
    def __init__(self) -> None:
        self._rows: dict[str, Used] = {}
        self._streaming = ""
        self._billed: set[str] = set()  # Claude's sums leave out a request that was cut short.
        self._reported: dict[str, Counter[str]] = {}

    @property
    def has_requests(self) -> bool:
        return bool(self._rows)

    def begin(self, message: Json, subagent: bool, *, streamed: bool = False) -> Used | None:
        """A request's input. Its output count here is only a placeholder."""
        key = _request_id(message)
        if streamed:
            # Some relays count nothing until the end, so that all their requests start alike.
            is_known = key in self._rows or key.endswith(":0+0+0")
            key = self._streaming = f"{key}:{uuid.uuid4()}" if is_known else key
        if not key or key in self._rows:
            return None
        row = Used(key, message["model"].text or None)
        self._rows[key] = _updated(row, message["usage"], "input", "cache_read", "cache_write")
        if subagent:
            self._billed.add(key)
        elif message["stop_reason"]:  # A reply that was not streamed comes whole.
            return self._finish(key, message["usage"])
        return self._rows[key]

    def finish_streamed(self, usage: Json) -> Used | None:
        return self._finish(self._streaming, usage)

    def _finish(self, key: str, usage: Json) -> Used | None:
        if key not in self._rows:
            return None
        self._billed.add(key)
        self._rows[key] = _updated(self._rows[key], usage, *_NAMES)
        return self._rows[key]

    def settle(self, result: Json) -> Iterator[Used]:
        sums = result["model_usage_since_last_result"]
        costs: dict[str, float | None] = {}
        for name in sums.fields:
            model = name.partition("[")[0]  # As in claude-opus-5[1m].
            counts = {field: sums[name][key].count or 0 for field, (_, key) in _NAMES.items()}
            self._reported.setdefault(model, Counter()).update(counts)
            # For a model that it does not know, Claude's figure is at another model's price.
            is_guess = sums[name]["costBasis"].text == "unknown"
            cost, before = None if is_guess else sums[name]["costUSD"].amount, costs.get(model, 0.0)
            costs[model] = None if cost is None or before is None else cost + before
        for model, cost in costs.items():
            yield from self._settle(model, cost, f"{result['uuid'].text}:{model}")

    def _settle(self, model: str, cost: float | None, key: str) -> Iterator[Used]:
        rows = [r for r in self._rows.values() if r.request_id in self._billed]
        rows = [row for row in rows if self._billed_as(row) == model]
        shown: Counter[str] = Counter()
        for row in rows:
            shown.update({field: getattr(row, field) or 0 for field in _NAMES})
        unpriced = [row for row in rows if row.cost_usd is None]
        rest = self._reported[model] - shown
        if rest or (cost and not unpriced):
            counts = rest["input"], rest["output"], rest["cache_read"], rest["cache_write"]
            unpriced.append(Used(key, model, *counts))
            self._billed.add(key)
        for row in unpriced:
            if cost is not None:
                # The cost is known only for them all, so the last one carries it.
                row = replace(row, cost_usd=cost if row is unpriced[-1] else 0.0)
            self._rows[row.request_id] = row
            yield row

    def _billed_as(self, row: Used) -> str:
        """A gateway may answer under another name than the one that Claude sums under."""
        name = row.model or ""
        if name in self._reported:
            return name
        alike = [m for m in self._reported if name in m or m in name] or self._reported
        return max(alike, key=lambda model: self._reported[model].total())


def _updated(row: Used, usage: Json, *fields: str) -> Used:
    if row.model and usage["speed"].text == "fast":
        row = replace(row, model=in_tier(row.model, "fast"))
    for field in fields:
        if (count := usage[_NAMES[field][0]].count) is not None:
            row = replace(row, **{field: count})  # type: ignore[arg-type]
    return row
