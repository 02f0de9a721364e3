"""Lays out one file as blocks: runs of rows of one kind. A million added lines are one block."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple

from forkyard.diffs.layout.aligning import Alignment
from forkyard.diffs.model import Card, Gap, Heights, Kind, Reveal, Side
from forkyard.diffs.patches import Edit

_CONTEXT = 3
_SMALLEST_GAP = 3  # Fewer lines take hardly more room than the row that would hide them.


class Block(NamedTuple):
    kind: Kind
    old: int = 0
    old_count: int = 0
    new: int = 0
    new_count: int = 0
    edit: Edit | None = None
    gap: Gap | None = None
    card: Card | None = None
    is_stray: bool = False
    folds: int = 1  # The lines on screen that each of its rows wraps to.

    @property
    def has_lines(self) -> bool:
        return self.kind in (Kind.SAME, Kind.CHANGED)

    @property
    def rows(self) -> int:
        return max(self.old_count, self.new_count) if self.has_lines else 1

    def numbers(self, side: Side) -> range:
        first, count = (self.new, self.new_count) if side else (self.old, self.old_count)
        return range(first, first + count)

    def row_height(self, heights: Heights) -> int:
        if self.has_lines:
            return heights.line * self.folds
        if self.card:
            return self.card.height
        others = {Kind.HEADER: heights.header, Kind.GAP: heights.gap, Kind.IMAGE: heights.image}
        return others.get(self.kind, heights.note)

    def part(self, first_row: int, end_row: int) -> "Block":
        old, new = (self.numbers(side)[first_row:end_row] for side in Side)
        return self._replace(old=old.start, old_count=len(old), new=new.start, new_count=len(new))


def line_blocks(
    edits: list[Edit], new_line_count: int, split: Alignment | None, reveals: Sequence[Reveal]
) -> Iterator[Block]:
    """Without `split`, the view is unified."""
    old = new = 1
    for edit in edits:
        yield from _unchanged(old, new, edit.new - new, reveals, edit is edits[0], edit)
        both = Block(Kind.CHANGED, edit.old, edit.removed, edit.new, edit.added, edit)
        if not (edit.removed and edit.added):
            yield both
        elif split is not None:
            yield from _side_by_side(both, split.get(edit, ()))
        else:
            yield both._replace(new_count=0)
            yield both._replace(old_count=0)
        old, new = edit.old + edit.removed, edit.new + edit.added
    yield from _unchanged(old, new, new_line_count + 1 - new, reveals, False, None)


def with_cards(blocks: list[Block], cards: Sequence[Card]) -> list[Block]:
    """Put each card below its line. One whose line is not here goes first."""
    if not cards:
        return blocks
    last_first = sorted(cards, key=lambda card: card.spot.line)[::-1]
    waiting = [(side, [card for card in last_first if card.spot.side == side]) for side in Side]
    result = []
    for block in blocks:
        inside = []
        for side, its_cards in waiting if block.has_lines else ():
            while its_cards and its_cards[-1].spot.line < (numbers := block.numbers(side)).stop:
                if (card := its_cards.pop()).spot.line in numbers:
                    inside.append((card.spot.line - numbers.start + 1, card))
        done = 0
        for row, card in sorted(inside, key=lambda pair: pair[0]):
            if row > done:
                result.append(block.part(done, row))
            result.append(Block(Kind.CARD, card=card))
            done = row
        if done < block.rows:
            result.append(block.part(done, block.rows) if done else block)
    placed = {block.card for block in result if block.card}
    strays = [Block(Kind.CARD, card=card, is_stray=True) for card in cards if card not in placed]
    return [*strays, *result]


def wrapped(blocks: list[Block], folds_of: Callable[[Side, int], int]) -> Iterator[Block]:
    """Cut the blocks wherever the height of their rows changes."""

    def folds(block: Block, row: int) -> int:
        return max(folds_of(side, n) for side in Side for n in block.numbers(side)[row : row + 1])

    for block in blocks:
        if not block.has_lines:
            yield block
            continue
        for count, group in groupby(range(block.rows), partial(folds, block)):
            rows = list(group)
            yield block.part(rows[0], rows[-1] + 1)._replace(folds=count)


def _side_by_side(rest: Block, pairs: Sequence[tuple[int, int]]) -> Iterator[Block]:
    """Start a new block at each pair that would otherwise be on two rows."""
    for old, new in pairs:
        removed, added = old - rest.old, new - rest.new
        if removed != added:
            yield rest._replace(old_count=removed, new_count=added)
            rest = rest._replace(old=old, old_count=rest.old_count - removed)
            rest = rest._replace(new=new, new_count=rest.new_count - added)
    yield rest


def _unchanged(
    old: int, new: int, count: int, reveals: Sequence[Reveal], at_start: bool, before: Edit | None
) -> Iterator[Block]:
    """The lines between two edits: context at both ends, what was revealed, and gaps."""
    shown = [(0, 0 if at_start else _CONTEXT), (count - (_CONTEXT if before else 0), count)]
    for spot, lines in reveals:
        offset = spot.line - (new if spot.side else old)
        if offset < count and offset + lines > 0:
            shown.append((offset, offset + lines))
    start = end = 0
    for first, last in sorted(shown):
        if first - end >= _SMALLEST_GAP:
            if end > start:
                yield Block(Kind.SAME, old + start, end - start, new + start, end - start)
            heading = before.heading if before and last >= count else ""
            gap = Gap(new + end, first - end, heading, at_start and not end, first == count)
            yield Block(Kind.GAP, old + end, gap.lines, new + end, gap.lines, gap=gap)
            start = first
        end = max(end, min(last, count))
    if end > start:
        yield Block(Kind.SAME, old + start, end - start, new + start, end - start)
