"""Scrolls through entries of unequal height, and lays out only those in sight."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from itertools import accumulate

from PySide6.QtCore import QPointF, Qt, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QAbstractScrollArea

from forkyard.api.values.seats import Entry, Key
from forkyard.ui.conversation.blocks import Block, Link, estimated_height
from forkyard.ui.conversation.documents import Surroundings

SIDE = 16
PADDING = 8
WIDEST = 900
BLOCKS_KEPT = 200


class Strip(QAbstractScrollArea):
    """The place is held by the entry at the top, so a better guess of a height moves nothing."""

    moved = Signal()

    def __init__(self, links_of: Callable[[Entry], Sequence[Link]]) -> None:
        super().__init__()
        self.entries: Sequence[Entry] = ()
        self.in_sight: list[tuple[int, Block]] = []  # Each with its top.
        self.opened: set[Key] = set()
        self.around = Surroundings()
        self.follows = True
        self._links_of = links_of
        self._has_end = True
        self._keys: list[Key] = []
        self._heights: dict[Key, int] = {}
        self._blocks: dict[Key, Block] = {}
        self._top, self._offset, self._value = 0, 0, 0
        self._tops = [0]
        self._placing = False
        self.setFrameShape(self.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.verticalScrollBar().setSingleStep(20)

    def set_entries(self, entries: Sequence[Entry], *, has_end: bool) -> None:
        """`has_end` says that the last entry is the conversation's last."""
        top = self._keys[self._top] if self._keys else (0, 0)
        self.entries, self._has_end = entries, has_end
        self._keys = [entry.key for entry in entries]
        known = self._heights
        self._heights = {e.key: known.get(e.key) or estimated_height(e) for e in entries}
        self._top = max(bisect_right(self._keys, top) - 1, 0)
        self._place()

    def index_of(self, key: Key) -> int:
        return min(bisect_left(self._keys, key), len(self._keys) - 1)

    def block(self, index: int) -> Block:
        # The same with or without the scroll bar, or its coming could make it needless again.
        room = self.width() - self.verticalScrollBar().sizeHint().width()
        entry, width = self.entries[index], min(room - 2 * SIDE, WIDEST)
        block = self._blocks.pop(entry.key, None)
        if not block or block.width != width or block.entry != entry:
            is_open = entry.key in self.opened
            links = self._links_of(entry) if is_open or entry.kind != "call" else ()
            block = Block(entry, links, width, is_open, self.around)
        self._blocks[entry.key], self._heights[entry.key] = block, block.height
        if len(self._blocks) > BLOCKS_KEPT:
            del self._blocks[next(iter(self._blocks))]
        return block

    def block_at(self, point: QPointF) -> tuple[Block, QPointF] | None:
        """The block at or nearest to a point of the viewport, and the point within it."""
        above = [(top, block) for top, block in self.in_sight if top <= point.y()]
        if not self.in_sight:
            return None
        top, block = above[-1] if above else self.in_sight[0]
        return block, point - QPointF(SIDE, top)

    def toggle(self, key: Key) -> None:
        self.opened ^= {key}
        self._blocks.pop(key, None)
        self.follows = False
        self._place()

    def reveal(self, index: int) -> None:
        """Scroll as little as it takes to show an entry."""
        room, height = self.viewport().height(), self.block(index).height
        top = next((y for y, b in self.in_sight if b.entry.key == self._keys[index]), None)
        if top is None or top < 0 or top + height > room:
            self.follows = False
            is_above = index <= self._top or height > room
            self._top, self._offset = index, 0 if is_above else height + PADDING - room
        self._place()

    def lay_out_again(self) -> None:
        self._blocks.clear()
        self._place()

    def is_near(self, *, end: bool) -> bool:
        bar = self.verticalScrollBar()
        distance = bar.maximum() - bar.value() if end else bar.value()
        return distance < self.viewport().height() and not bar.isSliderDown()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._place()

    def scrollContentsBy(self, dx: int, dy: int) -> None:
        if self._placing or not self.entries:
            return
        bar = self.verticalScrollBar()
        value = bar.value()
        self.follows = self._has_end and value == bar.maximum()
        if value and abs(value - self._value) <= self.viewport().height():
            self._offset += value - self._value
        else:
            self._top = min(bisect_right(self._tops, value), len(self.entries)) - 1
            self._offset = value - self._tops[self._top] - PADDING
        self._place()

    def _place(self) -> None:
        room = self.viewport().height()
        self.in_sight = []
        if self.entries:
            if self.follows or self._fill(room) + PADDING <= room:
                self.follows = self.follows or self._has_end
                self._top = len(self.entries) - 1
                self._offset = self.block(self._top).height + PADDING - room
                self._fill(room)
        else:
            self._top = self._offset = 0
        self._tops = [0, *accumulate(self._heights.values())]
        bar, self._placing = self.verticalScrollBar(), True
        bar.setRange(0, max(self._tops[-1] + 2 * PADDING - room, 0))
        bar.setPageStep(room)
        bar.setValue(self._tops[self._top] + self._offset + PADDING)
        self._value, self._placing = bar.value(), False
        self.viewport().update()
        self.moved.emit()

    def _fill(self, room: int) -> int:
        """Lay out from the top entry down, and return where the last one in sight ends."""
        while self._offset < 0 and self._top:
            self._top -= 1
            self._offset += self.block(self._top).height
        last = len(self.entries) - 1
        while self._top < last and self._offset >= (height := self.block(self._top).height):
            self._top, self._offset = self._top + 1, self._offset - height
        self._offset = max(self._offset, -PADDING)
        self.in_sight, y = [], -self._offset
        for index in range(self._top, len(self.entries)):
            if y >= room:
                break
            self.in_sight.append((y, block := self.block(index)))
            y += block.height
        return y
