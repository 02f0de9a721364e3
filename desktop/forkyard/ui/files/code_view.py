"""A text box for code, with line numbers. Only the lines on screen are ever visited."""

import re
from collections.abc import Iterator
from itertools import islice

from PySide6.QtCore import QEvent, QRect, Qt, QTimer, Signal
from PySide6.QtGui import (
    QColor,
    QContextMenuEvent,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QTextBlock,
    QTextCharFormat,
    QTextCursor,
    QTextFormat,
)
from PySide6.QtWidgets import QPlainTextEdit, QTextEdit, QWidget

from forkyard.diffs.characters import TAB_COLUMNS, occurrences
from forkyard.ui.diff.painting.frame_painter import paint_icon
from forkyard.ui.diff.painting.style import column_width, match_fill, tint
from forkyard.ui.theme import code_font, colours, zoomed

_PIECE = 30_000  # Characters. A longer text is put in over several turns of the event loop.
_MARK_ROOM = 24
_MATCHES_IN_A_LINE = 20


def units(text: str) -> int:
    """The length as Qt counts it: a character beyond U+FFFF is two."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


class CodeView(QPlainTextEdit):
    looked = Signal()  # Other lines are on screen, or their text has changed.
    edited = Signal()
    comment_wanted = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("File")
        self.setProperty("bare", True)
        self.setStyleSheet("padding: 0")
        self.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        self.query = ""
        self.marked: frozenset[int] = frozenset()  # The lines that have comments.
        self.takes_comments = False
        self._is_editable = False
        self._text, self._filled = "", 0
        self._wanted: tuple[int, int | None] | None = None
        self._gutter = _Gutter(self)
        self._filling = QTimer(self, interval=0)
        self._filling.timeout.connect(self._fill)
        self.blockCountChanged.connect(self._place_gutter)
        self.updateRequest.connect(lambda *_: self._gutter.update())
        self.verticalScrollBar().valueChanged.connect(self.looked)
        self.document().contentsChange.connect(self._note_change)
        self.cursorPositionChanged.connect(self.highlight)
        self.looked.connect(self.highlight)
        self.follow_theme()

    @property
    def is_whole(self) -> bool:
        return not self._filling.isActive()

    @property
    def line(self) -> int:
        return self.textCursor().blockNumber() + 1

    def text(self) -> str:
        if not (self.is_whole and self.document().availableUndoSteps()):
            return self._text
        # toPlainText would turn no-break spaces into plain ones.
        return re.sub("[\u2028\u2029]", "\n", self.document().toRawText())

    def set_text(self, text: str, *, keep_place: bool = False) -> None:
        self._wanted = (self.line, self.verticalScrollBar().value()) if keep_place else (1, 0)
        self._text, self._filled = text, 0
        self._filling.start()
        self.setUndoRedoEnabled(False)
        self.clear()
        self._fill()

    def set_editable(self, is_editable: bool) -> None:
        self._is_editable, flags = is_editable, Qt.TextInteractionFlag
        can_type = is_editable and self.is_whole
        if self.isReadOnly() == can_type:
            self.setReadOnly(not can_type)
            self.setTextInteractionFlags(
                self.textInteractionFlags() | flags.TextSelectableByKeyboard
            )

    def go_to(self, line: int, top: int | None = None) -> None:
        """In the middle of the screen, unless `top` says which line is to be first."""
        self._wanted = line, top
        if not self.isVisible() or (line + 200 > self.blockCount() and not self.is_whole):
            return
        self._wanted = None
        block = self.document().findBlockByNumber(min(max(line, 1), self.blockCount()) - 1)
        self.setTextCursor(QTextCursor(block))
        if top is None:
            self.centerCursor()
        else:
            self.verticalScrollBar().setValue(top)

    def select(self, line: int, column: int, length: int) -> None:
        block = self.document().findBlockByNumber(line - 1)
        if block.isValid():
            is_in_sight = block in self.blocks_in_sight()
            self.setTextCursor(_selection(block, column, length))
            if not is_in_sight:
                self.centerCursor()

    def selected_lines(self) -> tuple[int, int, str]:
        """The first and the last line of the selection, or the cursor's, and their start."""
        cursor, document = self.textCursor(), self.document()
        start = cursor.selectionStart()
        first, last = (
            document.findBlock(at).blockNumber()
            for at in (start, max(cursor.selectionEnd() - 1, start))
        )
        lines = (document.findBlockByNumber(at).text()[:2000] for at in range(first, last + 1))
        return first + 1, last + 1, "\n".join(islice(lines, 50))

    def blocks_in_sight(self) -> Iterator[QTextBlock]:
        block = self.firstVisibleBlock()
        for _ in range(self.viewport().height() // self.fontMetrics().height() + 2):
            if block.isValid():
                yield block
                block = block.next()

    def follow_theme(self) -> None:
        self.setFont(zoomed(code_font()))
        self.setTabStopDistance(TAB_COLUMNS * column_width())
        self._place_gutter()
        self.looked.emit()

    def highlight(self) -> None:
        """The cursor's line, and the matches of `query`."""
        cursor = QTextCursor(self.textCursor().block())
        marks = [_mark(cursor, tint(colours().accent, 0.1), is_line=True)]
        for block in self.blocks_in_sight() if self.query else ():
            for at in islice(occurrences(block.text(), self.query), _MATCHES_IN_A_LINE):
                marks.append(_mark(_selection(block, at, len(self.query)), match_fill(False)))
        self.setExtraSelections(marks)
        self._gutter.update()

    def event(self, event: QEvent) -> bool:
        handled = super().event(event)
        if event.type() == QEvent.Type.Show:  # Its size is known only after this.
            QTimer.singleShot(0, self, self._go_where_wanted)
        return handled

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._place_gutter()
        self.looked.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        is_enter = event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter)
        if is_enter and event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self.comment_wanted.emit()
        elif is_enter and not self.isReadOnly():
            cursor = self.textCursor()
            before = cursor.block().text()[: cursor.positionInBlock()]
            self.insertPlainText("\n" + before[: len(before) - len(before.lstrip(" \t"))])
        elif event.key() == Qt.Key.Key_Tab and not self.isReadOnly():
            has_spaces = "\n  " in self._text and "\n\t" not in self._text
            self.insertPlainText(" " * TAB_COLUMNS if has_spaces else "\t")
        else:
            super().keyPressEvent(event)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        if event.reason() == event.Reason.Mouse and not self.textCursor().hasSelection():
            self.setTextCursor(self.cursorForPosition(event.pos()))
        menu = self.createStandardContextMenu()
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        if self.takes_comments:
            menu.addSeparator()
            menu.addAction("Comment\tCtrl+Enter", self.comment_wanted.emit)
        menu.popup(event.globalPos())

    def _fill(self) -> None:
        end = self._text.find("\n", self._filled + _PIECE) + 1 or len(self._text)
        cursor = QTextCursor(self.document())
        cursor.movePosition(QTextCursor.MoveOperation.End)
        cursor.insertText(self._text[self._filled : end])
        self._filled = end
        if end == len(self._text):
            self.setUndoRedoEnabled(True)
            self._filling.stop()
        self.document().setModified(False)
        self.set_editable(self._is_editable)
        self._go_where_wanted()
        self.looked.emit()

    def _go_where_wanted(self) -> None:
        if self._wanted:
            self.go_to(*self._wanted)

    def _note_change(self, at: int, removed: int, added: int) -> None:
        if self.is_whole and (removed or added):
            QTimer.singleShot(0, self, self.looked.emit)
            self.edited.emit()

    def _place_gutter(self) -> None:
        width = _MARK_ROOM + round(max(len(str(self.blockCount())), 2) * column_width()) + 10
        if width != self.viewportMargins().left():
            self.setViewportMargins(width, 0, 0, 0)
        self._gutter.setGeometry(0, 0, width, self.viewport().height())


class _Gutter(QWidget):
    """A click on a line's mark or number starts a comment, or shows the one that is there."""

    def __init__(self, view: CodeView) -> None:
        super().__init__(view)
        self._view, self._pointed = view, 0
        self.setMouseTracking(True)

    def paintEvent(self, event: QPaintEvent) -> None:
        view, theme = self._view, colours()
        with QPainter(self) as painter:
            painter.setFont(view.font())
            for line, area in self._lines():
                painter.setPen(theme.text if line == view.line else theme.faint)
                right = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
                painter.drawText(area.adjusted(0, 0, -8, 0), right, str(line))
                if line in view.marked:
                    paint_icon(painter, "message-square", theme.accent, 6, area)
                elif line == self._pointed and view.takes_comments:
                    paint_icon(painter, "plus", theme.accent, 6, area)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._pointed = self._line_at(event)
        self.update()

    def leaveEvent(self, event: QEvent) -> None:
        self._pointed = 0
        self.update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        view = self._view
        if event.button() == Qt.MouseButton.LeftButton and (line := self._line_at(event)):
            first, last, _ = view.selected_lines()
            if not first <= line <= last:
                view.go_to(line, view.verticalScrollBar().value())
            if view.takes_comments and line not in view.marked:
                view.comment_wanted.emit()

    def _line_at(self, event: QMouseEvent) -> int:
        at = event.position().toPoint()
        return next((line for line, area in self._lines() if area.contains(at)), 0)

    def _lines(self) -> Iterator[tuple[int, QRect]]:
        view = self._view
        for block in view.blocks_in_sight():
            box = view.blockBoundingGeometry(block).translated(view.contentOffset())
            height = round(block.layout().boundingRect().height())
            yield block.blockNumber() + 1, QRect(0, round(box.top()), self.width(), height)


def _selection(block: QTextBlock, column: int, length: int) -> QTextCursor:
    cursor, text = QTextCursor(block), block.text()
    cursor.setPosition(block.position() + units(text[:column]))
    end = block.position() + units(text[: column + length])
    cursor.setPosition(end, QTextCursor.MoveMode.KeepAnchor)
    return cursor


def _mark(cursor: QTextCursor, fill: QColor, *, is_line: bool = False) -> QTextEdit.ExtraSelection:
    style = QTextCharFormat()
    style.setBackground(fill)
    style.setProperty(QTextFormat.Property.FullWidthSelection, is_line)
    mark = QTextEdit.ExtraSelection()
    mark.cursor, mark.format = cursor, style
    return mark
