"""What git has said about trees, which never changes. It is kept between commands."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

from forkyard.system import folders
from forkyard.system.files import write_atomically

T = TypeVar("T")


class Answers:
    def __init__(self, name: str) -> None:
        self._file = folders.data("answers") / f"{name}.json"
        self._known: dict[str, Any] = {}
        self._used: dict[str, Any] = {}
        with suppress(OSError, ValueError, TypeError):
            self._known = dict(json.loads(self._file.read_bytes()))

    def to(self, question: tuple[str | None, ...], ask: Callable[[], T]) -> T:
        """The answer must be what JSON gives back unchanged."""
        key = " ".join((part or "")[:16] for part in question)
        if key not in self._used:
            self._used[key] = self._known[key] if key in self._known else ask()
        return cast(T, self._used[key])

    def save(self) -> None:
        """Store the answers. Those that were not asked for again are dropped."""
        if self._used.keys() != self._known.keys():
            with suppress(OSError):
                write_atomically(self._file, json.dumps(self._used).encode())
