"""Paints a row of the inbox: a heading, or a mark with a title and a state."""

from collections.abc import Callable

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRect, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QFont, QFontMetrics, QPainter
from PySide6.QtWidgets import QStyle, QStyledItemDelegate, QStyleOptionViewItem, QWidget

from forkyard.api.lines import Line
from forkyard.system.text import printable
from forkyard.ui.theme import colours, icon, ui_font

Index = QModelIndex | QPersistentModelIndex
ROW_HEIGHT, HEADING_HEIGHT = 48, 32
MERGE_ALL, MERGE_ALL_WIDTH = "Merge all", 76
MARK = 14
_FOCUSED_BY_KEY = QStyle.StateFlag.State_HasFocus | QStyle.StateFlag.State_KeyboardFocusChange


class RunDelegate(QStyledItemDelegate):
    def __init__(
        self, view: QWidget, line_at: Callable[[int], Line], is_heading: Callable[[int], object]
    ) -> None:
        """`is_heading` is asked of every row, and `line_at` only of those in sight."""
        super().__init__(view)
        self._line_at, self._is_heading = line_at, is_heading
        self._large, self._small = _Writer(ui_font()), _Writer(ui_font(12))
        self._unread, self._heading = _Writer(ui_font(bold=True)), _Writer(ui_font(12, bold=True))

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(100, HEADING_HEIGHT if self._is_heading(index.row()) else ROW_HEIGHT)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        line, theme = self._line_at(index.row()), colours()
        box = option.rect.adjusted(6, 1, -6, -1)
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        selected = option.state & QStyle.StateFlag.State_Selected and line.kind != "heading"
        has_ring = option.state & _FOCUSED_BY_KEY == _FOCUSED_BY_KEY
        if selected or has_ring or option.state & QStyle.StateFlag.State_MouseOver:
            painter.setPen(theme.accent if has_ring else Qt.GlobalColor.transparent)
            painter.setBrush(theme.selected if selected else theme.hover)
            painter.drawRoundedRect(QRectF(box).adjusted(0.5, 0.5, -0.5, -0.5), 6, 6)
        if line.kind == "heading":
            self._paint_heading(painter, box.adjusted(8, 0, -8, 0), line)
        else:
            self._paint_row(painter, box.adjusted(18 if line.kind == "task" else 0, 0, 0, 0), line)
        painter.restore()

    def _paint_heading(self, painter: QPainter, area: QRect, line: Line) -> None:
        theme = colours()
        if line.is_folded:
            icon("chevron-right", theme.muted).paint(
                painter, area.left(), area.top() + 8, MARK, MARK
            )
        words = area.adjusted(20 if line.is_folded else 0, 0, 0, 0)
        self._heading.write(painter, words, f"{line.title} · {line.look.words}", theme.muted)
        if line.offers_merge_all:
            self._heading.write_at_right(painter, area, MERGE_ALL, theme.accent)

    def _paint_row(self, painter: QPainter, box: QRect, line: Line) -> None:
        look, theme = line.look, colours()
        top = QRect(box.left() + 30, box.top() + 4, box.width() - 38, 20)
        bottom = top.translated(0, 18)
        icon(look.icon, theme.of(look.tone)).paint(
            painter, box.left() + 8, top.top() + 3, MARK, MARK
        )
        writer, taken = self._large, 0
        if line.is_unread:
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(theme.accent)
            painter.drawEllipse(top.right() - 7, top.top() + 6, 8, 8)
            writer, taken = self._unread, 8
        elif line.age:
            taken = self._small.write_at_right(painter, top, line.age, theme.muted)
        writer.write(painter, top.adjusted(0, 0, -taken - 8, 0), line.title, theme.text)
        for name, tone in line.marks:
            bottom.adjust(0, 0, -MARK - 4, 0)
            icon(name, theme.of(tone)).paint(
                painter, bottom.right() + 5, bottom.top() + 3, MARK, MARK
            )
        self._small.write(
            painter, bottom, look.words, theme.of("warn" if line.is_in_conflict else "muted")
        )


class _Writer:
    """Single lines in one font. Each measuring shapes the text anew, so it measures only once."""

    def __init__(self, font: QFont) -> None:
        self._font, self._metrics = font, QFontMetrics(font)
        self._above_baseline = self._metrics.ascent() - self._metrics.descent()

    def write(self, painter: QPainter, area: QRect, text: str, colour: QColor) -> None:
        line = " ".join(printable(text).split())
        shown = self._metrics.elidedText(line, Qt.TextElideMode.ElideRight, area.width())
        self._draw(painter, area.left(), area, shown, colour)

    def write_at_right(self, painter: QPainter, area: QRect, text: str, colour: QColor) -> int:
        """Returns the width that it took."""
        width = self._metrics.horizontalAdvance(text)
        self._draw(painter, area.right() + 1 - width, area, text, colour)
        return width

    def _draw(self, painter: QPainter, x: int, area: QRect, text: str, colour: QColor) -> None:
        painter.setFont(self._font)
        painter.setPen(colour)
        painter.drawText(x, area.top() + (area.height() + self._above_baseline) // 2, text)
