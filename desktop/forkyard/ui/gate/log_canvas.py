"""Paints the visible rows of a log, and lets the user select them."""

from PySide6.QtCore import QPoint, QRectF, Qt, Signal
from PySide6.QtGui import QFontMetrics, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QAbstractScrollArea, QFrame

from forkyard.diffs.files.places import Names, Place
from forkyard.diffs.logs.ansi import LogLine
from forkyard.diffs.logs.reader import PAGE_ROWS, Point
from forkyard.ui.diff.painting.style import column_width_at, selection_fill
from forkyard.ui.diff.painting.text import ShapedLine, word_around
from forkyard.ui.gate.log_style import shape
from forkyard.ui.theme import code_font, colours

_ROW = 19
_LEFT, _TOP = 14, 6
_LINKED = 400  # Characters of each row, which is searched for paths at every paint.
_LARGEST_RANGE = 2**31 - 1


class LogCanvas(QAbstractScrollArea):
    moved = Signal()
    file_wanted = Signal(object)  # With its Place.

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Log")
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.viewport().setCursor(Qt.CursorShape.IBeamCursor)
        self.horizontalScrollBar().setSingleStep(round(4 * column_width_at(0)))
        self.viewport().setMouseTracking(True)
        self.names = Names()
        self.rows = 0
        self.pages: dict[int, list[LogLine]] = {}
        self.query = ""
        self.match: Point | None = None
        self.selection: tuple[Point, Point] | None = None
        self._shaped: dict[tuple[LogLine, bool], ShapedLine] = {}
        self._widest = 0

    def clear(self) -> None:
        self.pages, self.match, self.selection, self._widest = {}, None, None, 0
        self.set_rows(0)

    def visible_rows(self) -> range:
        first = self.verticalScrollBar().value()
        return range(first, min(first + self.viewport().height() // _ROW + 1, self.rows))

    def line(self, row: int) -> LogLine | None:
        page = self.pages.get(row // PAGE_ROWS, ())
        return page[row % PAGE_ROWS] if row % PAGE_ROWS < len(page) else None

    def set_rows(self, rows: int) -> None:
        """A view that shows the end stays at the end."""
        bar, page = self.verticalScrollBar(), max((self.viewport().height() - 2 * _TOP) // _ROW, 1)
        at_end, self.rows = bar.value() == bar.maximum(), rows
        bar.setPageStep(page)
        bar.setMaximum(min(max(rows - page, 0), _LARGEST_RANGE))
        if at_end:
            bar.setValue(bar.maximum())
        self.refresh()

    def show_match(self, match: Point) -> None:
        self.match = row, character = match
        if row not in self.visible_rows()[:-1]:
            self.verticalScrollBar().setValue(row - self.verticalScrollBar().pageStep() // 2)
        x, width = round(character * column_width_at(0)), self.viewport().width()
        self._widest = max(self._widest, x + width // 2 if x > width - 80 else 0)
        self.refresh()
        self.horizontalScrollBar().setValue(x - width // 2 if x > width - 80 else 0)

    def refresh(self) -> None:
        lines = [line for row in self.visible_rows() if (line := self.line(row))]
        widths = (self._shape(line).x_of(len(line.text)) for line in lines)
        self._widest = max(self._widest, round(max(widths, default=0)) + 2 * _LEFT)
        self.horizontalScrollBar().setPageStep(self.viewport().width())
        self.horizontalScrollBar().setMaximum(max(self._widest - self.viewport().width(), 0))
        self.viewport().update()

    def select_all(self) -> None:
        self.selection = (0, 0), (self.rows, 0)
        self.viewport().update()

    def scrollContentsBy(self, dx: int, dy: int) -> None:
        self.refresh()
        self.moved.emit()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.set_rows(self.rows)
        self.moved.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Home, Qt.Key.Key_End):
            bar = self.verticalScrollBar()
            bar.setValue(bar.maximum() if event.key() == Qt.Key.Key_End else 0)
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            rows = [self.match[0]] if self.match else self.visible_rows()[::-1]
            if place := next((each for row in rows for _, _, each in self._links(row)), None):
                self.file_wanted.emit(place)
        else:
            super().keyPressEvent(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            point = self._point_at(event.position().toPoint())
            extends = event.modifiers() & Qt.KeyboardModifier.ShiftModifier
            self.selection = self.selection[0] if extends and self.selection else point, point
            self.viewport().update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        is_click = self.selection is not None and self.selection[0] == self.selection[1]
        if (
            is_click
            and event.button() == Qt.MouseButton.LeftButton
            and (at := self._link_at(event))
        ):
            self.file_wanted.emit(at)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        shapes = Qt.CursorShape
        is_link = not event.buttons() and self._link_at(event)
        self.viewport().setCursor(shapes.PointingHandCursor if is_link else shapes.IBeamCursor)
        if self.selection and event.buttons() & Qt.MouseButton.LeftButton:
            at, bar = event.position().toPoint(), self.verticalScrollBar()
            bar.setValue(bar.value() + (at.y() > self.viewport().height()) - (at.y() < 0))
            self.selection = self.selection[0], self._point_at(at)
            self.viewport().update()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        row, character = self._point_at(event.position().toPoint())
        if line := self.line(row):
            start, end = word_around(line.text, character)
            self.selection = (row, start), (row, end)
            self.viewport().update()

    def paintEvent(self, event: QPaintEvent) -> None:
        metrics, rows = QFontMetrics(code_font()), self.visible_rows()
        baseline = (_ROW - metrics.height()) // 2 + metrics.ascent()
        left = _LEFT - self.horizontalScrollBar().value()
        start, end = sorted(self.selection or ((0, 0), (0, 0)))
        with QPainter(self.viewport()) as painter:
            painter.fillRect(event.rect(), colours().canvas)
            painter.setPen(colours().text)
            for row in rows:
                if not (line := self.line(row)):
                    continue
                shaped = self._shape(line)
                area = QRectF(left, _TOP + (row - rows.start) * _ROW, 0, _ROW)
                current = self.match[1] if self.match and self.match[0] == row else None
                shaped.fill_matches(painter, area, self.query, current)
                if start[0] <= row <= end[0]:
                    first = start[1] if row == start[0] else 0
                    last = end[1] if row == end[0] else len(line.text)
                    shaped.fill(painter, area, first, last, selection_fill())
                shaped.draw(painter, area, baseline)
                underline = QRectF(left, area.y() + baseline + 2, 0, 1)
                for first, last, _ in self._links(row):
                    shaped.fill(painter, underline, first, last, colours().accent)

    def _links(self, row: int) -> list[tuple[int, int, Place]]:
        line = self.line(row)
        return list(self.names.places_in(line.text[:_LINKED])) if line and self.names else []

    def _link_at(self, event: QMouseEvent) -> Place | None:
        row, at = self._point_at(event.position().toPoint())
        return next((place for start, end, place in self._links(row) if start <= at < end), None)

    def _shape(self, line: LogLine) -> ShapedLine:
        if len(self._shaped) > 300:
            self._shaped.clear()
        key = line, colours().dark
        if key not in self._shaped:
            self._shaped[key] = shape(line)
        return self._shaped[key]

    def _point_at(self, at: QPoint) -> Point:
        row = max(min(self.verticalScrollBar().value() + (at.y() - _TOP) // _ROW, self.rows), 0)
        x = at.x() - _LEFT + self.horizontalScrollBar().value()
        return row, self._shape(line).character_at(x) if (line := self.line(row)) else 0
