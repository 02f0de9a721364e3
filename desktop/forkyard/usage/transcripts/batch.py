"""What a reader hands over: requests, and how far into each file they reach."""

import struct
from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from forkyard.system.text import storable
from forkyard.usage.keys import BANDS, PRICE_STEPS, SLOT_SECONDS, key_of, keys_of

Counts = tuple[int | None, ...]  # In the order of TRANSCRIPT_COUNTS.
Origin = tuple[str, str, str | None, str | None]  # Backend, session, model and folder.
Place = tuple[Origin, int, int]  # Then the time and the band of a sum.
Row = tuple[Any, ...]

REQUEST_WIDTH = 7  # Its key, its sum and its counts.
UNREPORTED = -1  # For None among packed counts.
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_EARLIEST, _LATEST = 946_684_800, 4_102_444_800  # The years 2000 and 2100.


class Cursor(NamedTuple):
    """A row of transcript_files."""

    path: str
    stamp: str = ""  # Of the file when it was last read to its end.
    position: int = 0
    fingerprint: str = ""  # Of the bytes before `position`, to notice a replaced file.
    state: str = "{}"  # What its parser must remember.
    skipped: int = 0


def sum_row(place: Place, counts: Iterable[Counts], cost: float | None) -> Row:
    """For transcript_sums. Requests with a cost of their own are summed apart from the rest."""
    origin, at, band = place
    return (
        key_of(f"{place}{cost is None}"),
        at,
        *origin,
        band,
        *map(_sum, zip(*counts, strict=True)),
        cost,
    )


def _sum(column: tuple[Any, ...]) -> int | None:
    if None not in column:
        return sum(column)
    return None if column.count(None) == len(column) else sum(filter(None, column))


@dataclass
class Batch:
    """The rows to add if none of its requests is known.

    It is stored in one transaction, so that no cursor is ever ahead of its requests.
    """

    sums: list[Row] = field(default_factory=list)
    values: "array[int]" = field(default_factory=lambda: packed([]))  # Its requests, by key.
    keys: str = "[]"  # As JSON.
    costs: dict[int, float] = field(default_factory=dict)  # The backends' own, by key.
    cursors: list[Cursor] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    sessions: set[str] = field(default_factory=set)  # Read, even if they have no request.
    bytes_read: int = 0

    @property
    def size(self) -> int:
        return len(self.values) // REQUEST_WIDTH

    @cached_property
    def requests(self) -> list[Row]:
        keys, sums, *counts = (self.values[at::REQUEST_WIDTH] for at in range(REQUEST_WIDTH))
        columns = ([None if n == UNREPORTED else n for n in column] for column in counts)
        return list(zip(keys, sums, *columns, strict=True))


def packed(requests: Iterable[Row]) -> "array[int]":
    """All counts in one array, which crosses a pipe as one copy. sqlite3 binds None slowly."""
    numbers = list(chain.from_iterable(requests))
    for at in range(2, REQUEST_WIDTH):
        if None in (column := numbers[at::REQUEST_WIDTH]):
            numbers[at::REQUEST_WIDTH] = [UNREPORTED if n is None else n for n in column]
    return array("q", struct.pack(f"{len(numbers)}q", *numbers))


class Collector:
    """Gathers a batch, with each request in it once."""

    def __init__(self) -> None:
        self.batch = Batch()
        self.skipped = 0
        self._requests: dict[str, tuple[Origin, float, Counts, float | None]] = {}
        self._listings: dict[Path, list[Path]] = {}

    def file_ending(self, home: Path, folders: Iterable[str], ending: str) -> Path | None:
        """Another transcript, by the end of its name. The folders are listed only once."""
        if home not in self._listings:
            self._listings[home] = [p for f in folders for p in (home / f).rglob("*.jsonl*")]
        endings = f"{ending}.jsonl", f"{ending}.jsonl.zst"
        return next((path for path in self._listings[home] if path.name.endswith(endings)), None)

    def __len__(self) -> int:
        return len(self._requests)

    def add(
        self,
        request_id: str,
        origin: Origin,
        time: str | float | None,
        counts: Counts,
        cost: float | None = None,
    ) -> None:
        if known := self._requests.get(request_id):
            if counts != known[2]:
                cost = known[3] if cost is None else max(cost, known[3] or 0)
                self._requests[request_id] = known[0], known[1], larger(known[2], counts), cost
        elif (at := _seconds(time)) is not None:
            self._requests[request_id] = origin, at // SLOT_SECONDS, counts, cost
        else:
            self.skipped += 1

    def take(self) -> Batch:
        batch, self.batch = self.batch, Batch()
        places: dict[tuple[Origin, float, int, bool], dict[int, Counts]] = defaultdict(dict)
        gathered = zip(keys_of(self._requests), self._requests.values(), strict=True)
        for key, (origin, slot, counts, cost) in gathered:
            step = bisect_left(PRICE_STEPS, (counts[0] or 0) + (counts[2] or 0) + (counts[3] or 0))
            places[origin, slot, step, cost is None][key] = counts
            if cost is not None:
                batch.costs[key] = cost
        rows: dict[int, Row] = {}
        for ((backend, *names), slot, step, is_unpriced), requests in places.items():
            session, model, folder = (name and storable(name) for name in names)
            place = (backend, session or "", model, folder), int(slot) * SLOT_SECONDS, BANDS[step]
            cost = None if is_unpriced else sum(batch.costs[key] for key in requests)
            batch.sums.append(row := sum_row(place, requests.values(), cost))
            for key, counts in requests.items():
                rows[key] = (key, row[0]) + counts  # noqa: RUF005
        keys = sorted(rows)
        batch.values = packed(map(rows.__getitem__, keys))
        batch.keys = msgspec.json.encode(keys).decode()
        self._requests = {}
        return batch


def larger(old: Counts, new: Counts) -> Counts:
    """A request's counts only grow: its first lines hold a placeholder for the output."""
    if old[0] == new[0] and old[2:] == new[2:] and (old[1] or 0) < (new[1] or 0):
        return new
    return tuple([a if b is None or (a and a > b) else b for a, b in zip(old, new, strict=True)])


def _seconds(time: str | float | None) -> float | None:
    if isinstance(time, str):
        try:
            moment = datetime.fromisoformat(time.strip())
        except ValueError:
            return None
        since = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH
        time = since.days * 86400 + since.seconds  # In a third of the time of timestamp().
    elif time is not None and time > _LATEST:
        time /= 1000  # Milliseconds.
    return time if time is not None and _EARLIEST <= time < _LATEST else None
