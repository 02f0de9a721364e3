"""A whole diff laid out in pixels, from which any stretch of rows is made on demand."""

from array import array
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from forkyard.diffs.document import Document
from forkyard.diffs.layout.aligning import Alignment, align
from forkyard.diffs.layout.blocks import Block, line_blocks, with_cards, wrapped
from forkyard.diffs.layout.lines import changed_line, column_at, folds_of, plain_line
from forkyard.diffs.model import Card, Heights, Kind, Line, Place, Reveal, Row, Side, Spot, View

_AROUND_A_CARD = 2


class Recipe(NamedTuple):
    """What one file's layout depends on. File -1 holds the cards of files outside the diff."""

    file: int
    heights: Heights
    split: bool
    folded: bool
    reveals: tuple[Reveal, ...]
    cards: tuple[Card, ...]
    wrap: int


class Section:
    def __init__(self, document: Document, recipe: Recipe, split: Alignment | None) -> None:
        self.blocks = [Block(Kind.HEADER)] if recipe.file >= 0 else []
        if not recipe.folded:
            self.blocks += with_cards(_body(document, recipe, split), recipe.cards)
        if recipe.wrap and any(block.has_lines for block in self.blocks):
            texts = [document.text(recipe.file, side) for side in Side]
            self.blocks = list(
                wrapped(self.blocks, lambda side, n: folds_of(texts[side].lines(n), recipe.wrap))
            )
        heights = (block.rows * block.row_height(recipe.heights) for block in self.blocks)
        self.tops = array("q", accumulate(heights, initial=0))


class Placed(NamedTuple):
    file: int
    y: int
    block: Block


class Sheet:
    def __init__(self, document: Document, view: View, earlier: "Sheet | None" = None) -> None:
        self.document, self.view = document, view
        self._index = {file.path: index for index, file in enumerate(document.files)}
        reveals, cards = defaultdict(list), defaultdict(list)
        for reveal in view.reveals:
            reveals[self._index.get(reveal.spot.path, -1)].append(reveal)
        for card in view.cards:
            cards[self._index.get(card.spot.path, -1)].append(card)
        self._known: dict[Recipe, Section] = {}
        self._aligned: dict[int, Alignment] | None = None
        if earlier and earlier.document is document:
            self._known, self._aligned = earlier._known, earlier._aligned
        if view.split and self._aligned is None:
            self._aligned = align(document)
        self._recipes = [
            Recipe(
                file,
                view.heights,
                view.split,
                file >= 0 and document.files[file].path in view.folded,
                tuple(reveals.get(file, ())),
                tuple(cards.get(file, ())),
                view.wrap,
            )
            for file in range(-1, len(document.files))
        ]
        if view.wrap:
            unread = (r.file for r in self._recipes[1:] if not (r.folded or r in self._known))
            files = (document.files[file] for file in unread if document.edits[file])
            document.blobs.fetch(version for file in files for version in (file.old, file.new))
        self._sections = [self._section(recipe) for recipe in self._recipes]
        self._known = dict(zip(self._recipes, self._sections, strict=True))
        # One top for each file, then the end of the last.
        self.tops = array("q", accumulate(section.tops[-1] for section in self._sections))

    def unfolded_blocks(self, file: int) -> list[Block]:
        return self._section(self._recipes[file + 1]._replace(folded=False, wrap=0)).blocks

    def blocks_between(self, top: int, bottom: int) -> Iterator[Placed]:
        for file in range(bisect_right(self.tops, top) - 1, len(self.document.files)):
            start = self.tops[file] if file >= 0 else 0
            section = self._sections[file + 1]
            first = max(bisect_right(section.tops, top - start) - 1, 0)
            for at in range(first, len(section.blocks)):
                if start + section.tops[at] >= bottom:
                    return
                yield Placed(file, start + section.tops[at], section.blocks[at])

    def rows(self, top: int, bottom: int, band: int = 0) -> list[Row]:
        placed = list(self.blocks_between(top, bottom))
        files = [self.document.files[file] for file, _, block in placed if block.has_lines]
        self.document.blobs.fetch(version for file in files for version in (file.old, file.new))
        rows, band = [], ~band if self.view.wrap else band
        for file, y, block in placed:
            height = block.row_height(self.view.heights)
            extras = block.gap, block.card.key if block.card else "", block.is_stray
            for row in range(
                max((top - y) // height, 0), min(-((y - bottom) // height), block.rows)
            ):
                old, new = (self._line(file, block, side, row, band) for side in Side)
                rows.append(Row(block.kind, file, y + row * height, height, old, new, *extras))
        return rows

    def y_of(self, spot: Spot) -> int | None:
        """The top of the line's row, or of the gap or header that hides it."""
        if (file := self._index.get(spot.path)) is None:
            return None
        section = self._sections[file + 1]
        for block, top in zip(section.blocks, section.tops, strict=False):
            if spot.line in (numbers := block.numbers(spot.side)):
                row = spot.line - numbers.start if block.has_lines else 0
                return self.tops[file] + top + row * block.row_height(self.view.heights)
        return self.tops[file]

    def next_change(self, y: int, backward: bool) -> Place | None:
        """The first line of the nearest edit below or above `y`, or a file that shows no lines."""
        start = max(bisect_right(self.tops, y) - 1, 0)
        last = len(self.document.files) - 1
        for file in range(min(start, last), -1, -1) if backward else range(start, last + 1):
            stops = [stop for stop in self._stops(file) if (stop.y < y if backward else stop.y > y)]
            if stops:
                return self._place_of(stops[-1 if backward else 0])
        return None

    def _stops(self, file: int) -> list[Placed]:
        section = self._sections[file + 1]
        stops, edit = [], None
        for block, top in zip(section.blocks, section.tops, strict=False):
            if block.edit and block.edit is not edit:
                stops.append(Placed(file, self.tops[file] + top, block))
                edit = block.edit
        return stops or [Placed(file, self.tops[file], section.blocks[0])]

    def _place_of(self, stop: Placed) -> Place:
        path = self.document.files[stop.file].path
        side = Side.NEW if stop.block.new_count else Side.OLD
        if not (line := self._line(stop.file, stop.block, side, 0, 0)):
            return Place(Spot(path))
        character = line.marks[0][0] if line.marks else 0
        content = self.document.text(stop.file, side).lines(line.number)
        return Place(Spot(path, side, line.number), character, column_at(content, character))

    def _section(self, recipe: Recipe) -> Section:
        if known := self._known.get(recipe):
            return known
        split = (self._aligned or {}).get(recipe.file, {}) if recipe.split else None
        return Section(self.document, recipe, split)

    def _line(self, file: int, block: Block, side: Side, row: int, band: int) -> Line | None:
        numbers = block.numbers(side)
        if not block.has_lines or row >= len(numbers):
            return None
        if not block.edit:
            return plain_line(self.document.text(file, side), numbers[row], band)
        texts = self.document.text(file, Side.OLD), self.document.text(file, Side.NEW)
        return changed_line(texts, block.edit, side, numbers[row], band)


def _body(document: Document, recipe: Recipe, split: Alignment | None) -> list[Block]:
    if recipe.file < 0:
        return []
    if not (edits := document.edits[recipe.file]):
        return [Block(Kind.IMAGE if document.files[recipe.file].is_image else Kind.NOTE)]
    around_cards = [
        Reveal(spot._replace(line=spot.line - _AROUND_A_CARD), 2 * _AROUND_A_CARD + 1)
        for _, spot, _ in recipe.cards
        if spot.line
    ]
    line_count = document.new_line_counts[recipe.file]
    return list(line_blocks(edits, line_count, split, [*recipe.reveals, *around_cards]))
