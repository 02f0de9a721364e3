"""Finds text in the lines of a diff, folded files included, without listing every match."""

from bisect import bisect_right
from itertools import accumulate, islice
from typing import NamedTuple

from forkyard.diffs.characters import fold_case, occurrences
from forkyard.diffs.layout.lines import column_at
from forkyard.diffs.layout.sheet import Sheet
from forkyard.diffs.model import Kind, Place, Side, Spot

_FILES_AT_ONCE = 200


class Stretch(NamedTuple):
    file: int
    side: Side
    numbers: range
    matches: int


class Search:
    def __init__(self, sheet: Sheet, query: str) -> None:
        self._document, self._query = sheet.document, query
        self._stretches: list[Stretch] = []
        files = sheet.document.files
        for file in range(len(files)):
            if file % _FILES_AT_ONCE == 0:
                ahead = [f for f in files[file : file + _FILES_AT_ONCE] if f.added or f.removed]
                sheet.document.blobs.fetch(version for f in ahead for version in (f.old, f.new))
            for block in sheet.unfolded_blocks(file):
                sides = {Kind.CHANGED: list(Side), Kind.SAME: [Side.NEW]}.get(block.kind, [])
                for side in sides:
                    if matches := self._count(file, side, block.numbers(side)):
                        self._stretches.append(Stretch(file, side, block.numbers(side), matches))
        self._before = list(accumulate((s.matches for s in self._stretches), initial=0))
        self.total = self._before[-1]

    def first_from(self, sheet: Sheet, y: int) -> int:
        """The index of the first match at or below `y`."""
        file = bisect_right(sheet.tops, y) - 1
        index = sum(stretch.matches for stretch in self._stretches if stretch.file < file)
        start = sheet.tops[file] if file >= 0 else y
        for _, top, block in sheet.blocks_between(start, y):
            above = (y - top) // block.row_height(sheet.view.heights) if block.has_lines else 0
            for side in Side if block.kind is Kind.CHANGED else [Side.NEW]:
                index += self._count(file, side, block.numbers(side)[:above])
        return index

    def place(self, index: int) -> Place:
        at = bisect_right(self._before, index) - 1
        file, side, numbers, _ = self._stretches[at]
        text = self._document.text(file, side)
        content = text.lines(numbers.start, len(numbers))
        offset = next(islice(occurrences(content, self._query), index - self._before[at], None))
        number = numbers.start + content.count("\n", 0, offset)
        character = offset - content.rfind("\n", 0, offset) - 1
        spot = Spot(self._document.files[file].path, side, number)
        return Place(spot, character, column_at(text.lines(number), character))

    def _count(self, file: int, side: Side, numbers: range) -> int:
        if not (numbers and self._query):
            return 0
        content = self._document.text(file, side).lines(numbers.start, len(numbers))
        return fold_case(content).count(fold_case(self._query))
