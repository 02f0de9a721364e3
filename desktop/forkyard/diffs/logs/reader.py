"""Reads any part of a log of any size, while it grows. It runs in a helper process.

The index has two numbers for every 64 KB of log, so memory hardly depends on the size.
"""

import io
import os
import re
import time
from array import array
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import accumulate, islice
from pathlib import Path
from typing import NamedTuple

from forkyard.diffs.characters import fold_case, occurrences
from forkyard.diffs.logs.ansi import LogLine, plain_text, styled_lines

PAGE_ROWS = 64
COPY_LIMIT = 20_000_000
_ROW_BYTES = 1000  # A longer line goes on in the next row.
_BLOCK_BYTES = 65_536
_SLICE_SECONDS = 0.05
_CUT_ESCAPE = re.compile(rb"\x1b(?:\[[0-?]*)?\Z")

# A row, and a character in it.
Point = tuple[int, int]


class Extent(NamedTuple):
    rows: int
    size: int
    complete: bool
    identity: tuple[int, int]  # Differs once the file was replaced or cut short.


class Match(NamedTuple):
    total: int
    number: int
    point: Point | None


class Log:
    def __init__(self, path: str) -> None:
        self._path = path
        self._inode = self._restarts = 0
        self._restart()

    def _restart(self) -> None:
        # Where each block starts, in bytes and in rows. The last one may still grow.
        self._offsets, self._first_rows = array("q", [0]), array("q", [0])
        self._size = self._rows = 0
        self._head = b""
        self._counts: tuple[str, array[int]] = ("", array("q", [0]))

    def refresh(self) -> Extent:
        try:
            status = os.stat(self._path)
        except FileNotFoundError:
            self._restart()
            return Extent(0, 0, True, (0, 0))
        head = self._read(0, min(status.st_size, 256))
        if (
            status.st_ino != self._inode
            or status.st_size < self._size
            or not head.startswith(self._head)
        ):
            self._restart()
            self._restarts += 1
        self._inode, self._head = status.st_ino, head
        deadline = time.monotonic() + _SLICE_SECONDS
        while self._size < status.st_size and time.monotonic() < deadline:
            block = self._read(self._offsets[-1], self._offsets[-1] + _BLOCK_BYTES)
            self._size = self._offsets[-1] + len(block)
            if len(block) < _BLOCK_BYTES:
                self._rows = self._first_rows[-1] + _count_rows(block)
                break
            block = block[: block.rfind(b"\n") + 1 or _safe_cut(block, _BLOCK_BYTES - 1)]
            self._size = self._offsets[-1] + len(block)
            self._rows = self._first_rows[-1] + _count_rows(block)
            self._offsets.append(self._size)
            self._first_rows.append(self._rows)
        complete = self._size >= status.st_size
        return Extent(self._rows, self._size, complete, (self._inode, self._restarts))

    def lines(self, first: int, count: int) -> list[LogLine]:
        block = bisect_right(self._first_rows, first) - 1
        above = self._block(block - 1) if block else b""
        above += b"".join(self._block_rows(block)[: first - self._first_rows[block]])
        rows = islice(self._rows_from(first), count)
        return styled_lines(above, [row.removesuffix(b"\n") for row in rows])

    def text(self, start: Point, end: Point) -> str | None:
        lines, size = [], 0
        for raw in islice(self._rows_from(start[0]), end[0] - start[0] + 1):
            lines.append(plain_text(raw))
            if (size := size + len(raw)) > COPY_LIMIT:
                return None
        if len(lines) > end[0] - start[0]:
            lines[-1] = lines[-1][: end[1]]
        return "".join(lines)[start[1] :]

    def count(self, query: str) -> bool:
        """Count matches block by block, for a moment. Says whether it got to the end."""
        if self._counts[0] != query:
            self._counts = (query, array("q", [0]))
        before = self._counts[1]
        del before[len(self._offsets) :]
        if len(before) > 1:
            before.pop()  # That block may have grown since.
        deadline = time.monotonic() + _SLICE_SECONDS
        for done, block in enumerate(range(len(before) - 1, len(self._offsets))):
            if done > 1 and time.monotonic() > deadline:
                return False
            before.append(before[-1] + fold_case(self._plain(block)).count(fold_case(query)))
        return True

    def match(self, number: int | None, row: int) -> Match:
        query, before = self._counts
        if not (total := before[-1]):
            return Match(0, 0, None)
        if number is None:
            block = bisect_right(self._first_rows, row) - 1
            above = map(plain_text, self._block_rows(block)[: row - self._first_rows[block]])
            number = before[block] + fold_case("".join(above)).count(fold_case(query))
        number %= total
        block = bisect_right(before, number) - 1
        rows = [plain_text(raw) for raw in self._block_rows(block)]
        offset = next(islice(occurrences("".join(rows), query), number - before[block], None), 0)
        starts = list(accumulate(map(len, rows), initial=0))
        row = bisect_right(starts, offset) - 1
        return Match(total, number, (self._first_rows[block] + row, offset - starts[row]))

    def _plain(self, block: int) -> str:
        raw = self._block(block)
        return "".join(map(plain_text, _split_rows(raw) if _has_long_line(raw) else [raw]))

    def _rows_from(self, row: int) -> Iterator[bytes]:
        for block in range(bisect_right(self._first_rows, row) - 1, len(self._offsets)):
            yield from self._block_rows(block)[max(row - self._first_rows[block], 0) :]

    def _block_rows(self, block: int) -> list[bytes]:
        return _split_rows(self._block(block))

    def _block(self, block: int) -> bytes:
        last = block + 1 == len(self._offsets)
        return self._read(self._offsets[block], self._size if last else self._offsets[block + 1])

    def _read(self, start: int, end: int) -> bytes:
        with suppress(FileNotFoundError), Path(self._path).open("rb") as file:
            file.seek(start)
            return file.read(end - start)
        return b""


_log = lru_cache(maxsize=8)(Log)


def refresh(path: str) -> Extent:
    """Index what was added. A long log takes several calls, until the extent is complete."""
    return _log(path).refresh()


def pages(path: str, wanted: Sequence[int]) -> dict[int, list[LogLine]]:
    return {page: _log(path).lines(page * PAGE_ROWS, PAGE_ROWS) for page in wanted}


def find(path: str, query: str, number: int | None, row: int) -> Match | None:
    """The match with this number, or the first from `row` on. None: not done yet, ask again."""
    return _log(path).match(number, row) if _log(path).count(query) else None


def copy(path: str, start: Point, end: Point) -> str | None:
    """None if that is more than COPY_LIMIT bytes."""
    return _log(path).text(start, end)


def _has_long_line(block: bytes) -> bool:
    at = 0
    while len(block) - at > _ROW_BYTES:
        if not (at := block.rfind(b"\n", at, at + _ROW_BYTES + 1) + 1):
            return True
    return False


def _count_rows(block: bytes) -> int:
    if _has_long_line(block):
        return len(_split_rows(block))
    return block.count(b"\n") + (block[-1:] not in (b"", b"\n"))


def _split_rows(block: bytes) -> list[bytes]:
    """Each row keeps its newline. One without goes on in the next."""
    lines = io.BytesIO(block).readlines()
    if not _has_long_line(block):
        return lines
    rows = []
    for line in lines:
        while len(line) - line.endswith(b"\n") > _ROW_BYTES:
            cut = _safe_cut(line, _ROW_BYTES)
            rows.append(line[:cut])
            line = line[cut:]
        rows.append(line)
    return rows


def _safe_cut(data: bytes, at: int) -> int:
    """A place at or just before `at` that is inside neither a character nor an escape code."""
    if escape := _CUT_ESCAPE.search(data, at - 64, at):
        return escape.start()
    return next((cut for cut in range(at, at - 4, -1) if data[cut] & 0xC0 != 0x80), at)
