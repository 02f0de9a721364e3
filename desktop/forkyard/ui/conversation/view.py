"""Paints a conversation, and lets the mouse and the keyboard select, copy and open."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import QPointF, Qt, QUrl, Signal
from PySide6.QtGui import (
    QContextMenuEvent,
    QDesktopServices,
    QGuiApplication,
    QKeyEvent,
    QKeySequence,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QTextCursor,
)
from PySide6.QtWidgets import QMenu

from forkyard.api.values.seats import Entry, Key
from forkyard.ui.conversation.blocks import Block, Link
from forkyard.ui.conversation.markdown import FILE_LINK, file_links
from forkyard.ui.conversation.strip import SIDE, Strip
from forkyard.ui.theme import colours
from forkyard.ui.widgets import action, set_tooltip

Spot = tuple[Key, int]
_COPY = QKeySequence.StandardKey.Copy
_FAR = 2**30


class ConversationView(Strip):
    start_wanted = Signal()
    end_wanted = Signal()
    file_wanted = Signal(str)  # A path, perhaps with a colon and a line.

    def __init__(self, links_of: Callable[[Entry], Sequence[Link]]) -> None:
        super().__init__(links_of)
        self._selection: tuple[Spot, Spot] | None = None
        self._current: Key | None = None
        self._shows_current = False
        self.setAccessibleName("Conversation")
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.viewport().setMouseTracking(True)

    def reset(self) -> None:
        self._selection = self._current = None
        self.follows = True
        self.set_entries((), has_end=True)

    def show_match(self, key: Key, query: str) -> None:
        if not self.entries:
            return
        # It may be inside a stretch of reads, which has the key of the first.
        index = max(bisect_right(self.entries, key, key=lambda entry: entry.key) - 1, 0)
        # Or in a later part of a long message.
        parts = (n for n, entry in enumerate(self.entries) if entry.key[0] == key[0] and n >= index)
        index = next(
            (n for n in parts if query.casefold() in self.entries[n].text.casefold()), index
        )
        key = self._current = self.entries[index].key
        if self.block(index).document.find(query).isNull() and key not in self.opened:
            self.toggle(key)
        found = self.block(index).document.find(query)
        self._select((key, max(found.selectionStart(), 0)), (key, max(found.selectionEnd(), 0)))
        self.reveal(index)

    def selected_text(self) -> str:
        if not (self._selection and self.entries):
            return ""
        first, last = (self.index_of(key) for key, _ in sorted(self._selection))
        cursors = (self._selected_in(self.block(index)) for index in range(first, last + 1))
        return "\n".join(cursor.selection().toPlainText() for cursor in cursors if cursor)

    def paintEvent(self, event: QPaintEvent) -> None:
        ringed = self._current if self._shows_current and self.hasFocus() else None
        with QPainter(self.viewport()) as painter:
            painter.fillRect(event.rect(), colours().canvas)
            painter.setClipRect(event.rect())
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for top, block in self.in_sight:
                painter.resetTransform()
                painter.translate(SIDE, top)
                block.paint(painter, self._selected_in(block), block.entry.key == ringed)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if spot := self._spot(event.position()):
            self._current, self._shows_current = spot[0], False
            if event.button() == Qt.MouseButton.LeftButton:
                extends = self._selection and event.modifiers() & Qt.KeyboardModifier.ShiftModifier
                self._select(self._selection[0] if self._selection and extends else spot, spot)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        point = event.position()
        if event.buttons() & Qt.MouseButton.LeftButton and self._selection:
            beyond = min(point.y(), 0) + max(point.y() - self.viewport().height(), 0)
            self.verticalScrollBar().setValue(self.verticalScrollBar().value() + int(beyond))
            if spot := self._spot(point):
                self._select(self._selection[0], spot)
        elif found := self.block_at(point):
            shapes = Qt.CursorShape
            shape = shapes.PointingHandCursor if self._target(*found) else shapes.IBeamCursor
            self.viewport().setCursor(shape)
            set_tooltip(self.viewport(), found[0].address_at(found[1]).removeprefix(FILE_LINK))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        is_click = self._selection and self._selection[0] == self._selection[1]
        found = self.block_at(event.position())
        target = self._target(*found) if found and is_click else None
        if target and event.button() == Qt.MouseButton.LeftButton:
            target()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self._selection = None
        if (found := self.block_at(event.position())) and not self._target(*found):
            position, key = found[0].position_at(found[1]), found[0].entry.key
            word = found[0].cursor(position, position)
            word.select(QTextCursor.SelectionType.WordUnderCursor)
            self._select((key, word.selectionStart()), (key, word.selectionEnd()))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, keys = event.key(), Qt.Key
        if not self.entries:
            super().keyPressEvent(event)
        elif event.matches(_COPY):
            self._copy()
        elif event.matches(QKeySequence.StandardKey.SelectAll):
            self._select((self.entries[0].key, 0), (self.entries[-1].key, _FAR))
        elif key in (keys.Key_Home, keys.Key_End):
            self._current = None
            (self.start_wanted if key == keys.Key_Home else self.end_wanted).emit()
        elif key in (keys.Key_Up, keys.Key_Down):
            self._step(-1 if key == keys.Key_Up else 1)
        elif key in (keys.Key_Return, keys.Key_Enter, keys.Key_Space):
            if links := self._choices():
                links[0].follow()
        else:
            super().keyPressEvent(event)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        action(menu, "Copy", self._copy, _COPY, enabled=bool(self._current or self._selection))
        for link in self._choices():
            action(menu, link.text, link.follow)
        menu.addSeparator()
        action(menu, "Go to the start", self.start_wanted.emit, "Home")
        action(menu, "Go to the latest", self.end_wanted.emit, "End")
        menu.popup(event.globalPos())

    def _current_entry(self) -> Entry | None:
        return (
            self.entries[self.index_of(self._current)] if self._current and self.entries else None
        )

    def _choices(self) -> list[Link]:
        if not (entry := self._current_entry()):
            return []
        verb = "Hide output" if entry.key in self.opened else "Show output"
        toggle = [Link(verb, lambda: self.toggle(entry.key))] if entry.kind == "call" else []
        block = self.block(self.index_of(entry.key))
        code = [
            Link("Copy the code", link.follow) for _, link in block.links if link.text == "Copy"
        ]
        files = [
            Link(f"Open {place}", partial(self.file_wanted.emit, place))
            for place in file_links(block.document)
        ]
        return [*toggle, *self._links_of(entry), *code, *files]

    def _step(self, step: int) -> None:
        in_sight = [block.entry.key for _, block in self.in_sight]
        if self._current and self._current in in_sight:
            index = min(max(self.index_of(self._current) + step, 0), len(self.entries) - 1)
        else:
            index = self.index_of(in_sight[-1 if step < 0 else 0])
        self._current, self._shows_current, self._selection = self.entries[index].key, True, None
        self.setAccessibleDescription(self.block(index).document.toPlainText())
        self.reveal(index)

    def _copy(self) -> None:
        """The selection, else the whole of the current entry."""
        text = self.selected_text()
        if not text and (entry := self._current_entry()):
            parts = [each.text for each in self.entries if each.key[0] == entry.key[0]]
            text = "\n".join([*parts, entry.detail] if entry.kind == "call" else parts).strip()
        if text:
            QGuiApplication.clipboard().setText(text)

    def _target(self, block: Block, point: QPointF) -> Callable[[], object] | None:
        """What a click there would do."""
        if link := block.link_at(point):
            return link.follow
        if (address := block.address_at(point)).startswith(FILE_LINK):
            return partial(self.file_wanted.emit, address.removeprefix(FILE_LINK))
        # An agent's link must not start a program or open a file.
        if (url := QUrl(block.address_at(point))).scheme() in ("http", "https"):
            return lambda: QDesktopServices.openUrl(url)
        if block.entry.kind == "call" and 0 <= point.y() < 24:
            return lambda: self.toggle(block.entry.key)
        return None

    def _spot(self, point: QPointF) -> Spot | None:
        found = self.block_at(point)
        return (found[0].entry.key, found[0].position_at(found[1])) if found else None

    def _select(self, start: Spot, end: Spot) -> None:
        self._selection = start, end
        self.viewport().update()

    def _selected_in(self, block: Block) -> QTextCursor | None:
        if not self._selection:
            return None
        (first, start), (last, end) = sorted(self._selection)
        key = block.entry.key
        if not first <= key <= last:
            return None
        cursor = block.cursor(start if key == first else 0, end if key == last else None)
        return cursor if cursor.hasSelection() else None
