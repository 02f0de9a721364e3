"""A view of an agent's JSON in which a missing or mistyped part is empty, never an error."""

import json
import math
from collections.abc import Iterator
from typing import Any


class Json:
    __slots__ = ("raw",)

    def __init__(self, raw: Any = None) -> None:
        self.raw = raw

    @classmethod
    def parse(cls, data: bytes | str) -> "Json":
        try:
            return cls(json.loads(data if isinstance(data, str) else data.decode(errors="replace")))
        except (ValueError, RecursionError):
            return cls()

    def __getitem__(self, key: str) -> "Json":
        return Json(self.raw.get(key) if isinstance(self.raw, dict) else None)

    def __iter__(self) -> Iterator["Json"]:
        return map(Json, self.raw if isinstance(self.raw, list) else ())

    def __bool__(self) -> bool:
        return bool(self.raw)

    @property
    def fields(self) -> dict[str, Any]:
        return self.raw if isinstance(self.raw, dict) else {}

    @property
    def text(self) -> str:
        return self.raw if isinstance(self.raw, str) else ""

    @property
    def amount(self) -> float | None:
        """A number that can be a count, a cost or a time."""
        valid = type(self.raw) in (int, float) and 0 <= self.raw < 1e15
        return self.raw if valid else None

    @property
    def count(self) -> int | None:
        return None if self.amount is None else math.floor(self.amount)

    @property
    def source(self) -> str:
        """The whole value as text, the same whatever the order of its keys."""
        return json.dumps(self.raw, ensure_ascii=False, sort_keys=True)
