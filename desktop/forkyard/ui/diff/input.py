"""Turns the mouse and the cursor keys into the diff's controls."""

from PySide6.QtCore import QEvent, QObject, QPoint, Qt, QTimer
from PySide6.QtGui import QKeyEvent, QMouseEvent

from forkyard.diffs.model import Kind, Row
from forkyard.ui.diff.canvas import Canvas
from forkyard.ui.diff.controls import LINE_END, Controls
from forkyard.ui.diff.painting.frame_painter import gap_part
from forkyard.ui.diff.painting.geometry import (
    GAP_EDGE,
    SIGN_WIDTH,
    VIEWED_WIDTH,
    Pane,
    edit_buttons,
)
from forkyard.ui.diff.painting.style import HEADER_HEIGHT, column_width, line_height
from forkyard.ui.diff.painting.text import word_around
from forkyard.ui.widgets import set_tooltip

Key = Qt.Key


class Input(QObject):
    def __init__(self, canvas: Canvas, controls: Controls) -> None:
        super().__init__(canvas)
        self._canvas, self._controls = canvas, controls
        self._dragging: Pane | None = None
        self._scroller = QTimer(self, interval=30)
        self._scroller.timeout.connect(self._drag)
        canvas.installEventFilter(self)
        canvas.viewport().installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        kind = event.type()
        if isinstance(event, QKeyEvent):
            return kind == QEvent.Type.KeyPress and self._canvas.hasFocus() and self._key(event)
        if kind == QEvent.Type.Leave:
            self._hover(None)
        elif isinstance(event, QMouseEvent) and watched is not self._canvas:
            at = event.position().toPoint()
            if kind == QEvent.Type.MouseMove:
                self._hover(at)
            elif kind == QEvent.Type.MouseButtonRelease:
                self._dragging = None
                self._scroller.stop()
            else:
                self._press(event, at, double=kind == QEvent.Type.MouseButtonDblClick)
            return True
        return False

    def _key(self, event: QKeyEvent) -> bool:
        if event.modifiers() & Qt.KeyboardModifier.AltModifier:
            return False
        shift = bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier)
        key, controls = event.key(), self._controls
        if key in (Key.Key_Up, Key.Key_Down):
            controls.step(key == Key.Key_Down, shift)
        elif key in (Key.Key_PageUp, Key.Key_PageDown):
            controls.page(key == Key.Key_PageDown, shift)
        elif key == Key.Key_Space:
            controls.page(not shift, extend=False)
        elif key in (Key.Key_Home, Key.Key_End):
            controls.to_edge(key == Key.Key_End, shift)
        elif key in (Key.Key_Left, Key.Key_Right):
            controls.sideways(key == Key.Key_Right)
        elif key in (Key.Key_Return, Key.Key_Enter):
            controls.activate(everything=shift)
        else:
            return False
        return True

    def _press(self, event: QMouseEvent, at: QPoint, double: bool) -> None:
        canvas, controls = self._canvas, self._controls
        if not (row := self._row_at(at)) or row.card:
            return
        pane = self._pane_at(at)
        if event.button() != Qt.MouseButton.LeftButton and canvas.selection.ends():
            return
        extend = bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier)
        if pane.line_of(row) and canvas.selection.ends() and self._is_on_plus(pane, at):
            controls.comment()
            return
        if not extend:
            canvas.selection.side = pane.side_of(row)
        character = self._character_at(row, pane, at)
        controls.put_cursor(row, character, extend)
        if event.button() != Qt.MouseButton.LeftButton:
            return
        if pressed := self._edit_button_at(row, at):
            if not double:  # The second click would land on the next hunk, unread.
                whole = row.kind is Kind.HEADER
                discard = controls.discard_file if whole else controls.discard
                (controls.edit if pressed == "Edit" else discard)()
        elif row.kind is Kind.HEADER:
            on_box = at.x() > canvas.viewport().width() - VIEWED_WIDTH
            (controls.toggle_viewed if on_box else controls.toggle_fold)(row.file)
        elif row.gap:
            controls.expand(row, gap_part(row.gap, at.x()))
        elif not (line := pane.line_of(row)):
            return
        elif self._is_on_plus(pane, at):
            controls.comment()
        elif double:
            start, end = word_around(line.text, character - line.start)
            controls.put_cursor(row, line.start + start)
            controls.put_cursor(row, line.start + end, extend=True)
        else:
            self._dragging = pane

    def _hover(self, at: QPoint | None) -> None:
        canvas = self._canvas
        if self._dragging:
            canvas.mouse = at or canvas.mouse
            self._drag()
            return
        was_on_gap = canvas.mouse and (last := self._row_at(canvas.mouse)) and last.gap
        canvas.mouse, before = at, canvas.highlights.commentable
        canvas.highlights.commentable, shape = None, Qt.CursorShape.ArrowCursor
        row = None if at is None else self._row_at(at)
        # A narrow header cuts the reviewer's sentence short.
        header = canvas.feed.contents.files[row.file] if row and row.kind is Kind.HEADER else None
        set_tooltip(canvas.viewport(), (header and header.guide) or "")
        if row and at is not None:
            pane = self._pane_at(at)
            if pane.line_of(row) and self._controls.takes_comments:
                canvas.highlights.commentable = row.y, pane
            if pane.line_of(row) and at.x() >= pane.text_left:
                shape = Qt.CursorShape.IBeamCursor
            elif row.kind in (Kind.HEADER, Kind.GAP) or self._is_on_plus(pane, at):
                shape = Qt.CursorShape.PointingHandCursor
        canvas.viewport().setCursor(shape)
        if before != canvas.highlights.commentable or was_on_gap or (row and row.gap):
            canvas.viewport().update()

    def _drag(self) -> None:
        canvas, pane, at = self._canvas, self._dragging, self._canvas.mouse
        if not pane or at is None:
            return
        y = max(min(at.y(), canvas.viewport().height() - 1), 0)
        x = max(min(at.x(), pane.right), pane.left)
        if (x, y) == (at.x(), at.y()):
            self._scroller.stop()
        elif not self._scroller.isActive():
            self._scroller.start()
        canvas.verticalScrollBar().setValue(canvas.top + at.y() - y)
        canvas.horizontalScrollBar().setValue(canvas.horizontalScrollBar().value() + at.x() - x)
        if row := canvas.feed.row_at(min(canvas.top + y, canvas.feed.height - 1)):
            below = canvas.top + y >= canvas.feed.height
            character = LINE_END if below else self._character_at(row, pane, QPoint(x, y))
            self._controls.put_cursor(row, character, extend=True)

    def _row_at(self, at: QPoint) -> Row | None:
        canvas = self._canvas
        if (sticky := canvas.sticky_file()) and at.y() < sticky[1] + HEADER_HEIGHT:
            return Row(Kind.HEADER, sticky[0], canvas.feed.tops[sticky[0]], HEADER_HEIGHT)
        return canvas.feed.row_at(canvas.top + at.y())

    def _pane_at(self, at: QPoint) -> Pane:
        panes = self._canvas.panes()
        return panes[0] if at.x() < panes[0].right else panes[-1]

    def _edit_button_at(self, row: Row, at: QPoint) -> str | None:
        if not (
            self._canvas.is_editable
            and (row.kind is Kind.HEADER or (row.gap and not row.gap.at_end))
        ):
            return None
        right = self._canvas.viewport().width() - (GAP_EDGE if row.gap else VIEWED_WIDTH)
        return next((name for name, place in edit_buttons(right).items() if at.x() in place), None)

    def _is_on_plus(self, pane: Pane, at: QPoint) -> bool:
        # The last pixels before the text start a selection.
        on_it = pane.text_left - SIGN_WIDTH <= at.x() < pane.text_left - 3
        return on_it and self._controls.takes_comments

    def _character_at(self, row: Row, pane: Pane, at: QPoint) -> int:
        if not (line := pane.line_of(row)):
            return 0
        canvas = self._canvas
        version = canvas.feed.contents.files[row.file].version(pane.side_of(row))
        left = pane.text_left + line.column * column_width() - canvas.horizontalScrollBar().value()
        wrap = canvas.feed.view.wrap if canvas.feed.view else 0
        left -= max(canvas.top + at.y() - row.y, 0) // line_height() * wrap * column_width()
        return line.start + canvas.code.shaped(version, line).character_at(at.x() - left)
