"""Paints a run in the list: its mark, title, age and state."""

from PySide6.QtCore import QRect, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QFont, QFontMetrics, QPainter
from PySide6.QtWidgets import QStyle, QStyledItemDelegate, QStyleOptionViewItem, QWidget

from forkyard.runs.records import Run
from forkyard.system.text import duration, printable
from forkyard.ui.context import Context
from forkyard.ui.overview import Overview
from forkyard.ui.run.looks import conflict_of, look_of
from forkyard.ui.theme import Tone, colours, icon, ui_font
from forkyard.ui.widgets import PagedModel
from forkyard.ui.widgets.paged import Index

ROW_HEIGHT = 56
MARK = 14
_FOCUSED_BY_KEY = QStyle.StateFlag.State_HasFocus | QStyle.StateFlag.State_KeyboardFocusChange


class RunDelegate(QStyledItemDelegate):
    def __init__(
        self, view: QWidget, context: Context, rows: PagedModel[Run], overview: Overview
    ) -> None:
        super().__init__(view)
        self._clock, self._rows, self._overview = context.ledger.clock, rows, overview
        self._large, self._small = _Writer(ui_font()), _Writer(ui_font(12))

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(100, ROW_HEIGHT)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        run, facts, theme = self._rows.rows[index.row()], self._overview.facts, colours()
        look, box = look_of(run, facts), option.rect.adjusted(6, 1, -6, -1)
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        selected = option.state & QStyle.StateFlag.State_Selected
        if selected or option.state & QStyle.StateFlag.State_MouseOver:
            has_ring = option.state & _FOCUSED_BY_KEY == _FOCUSED_BY_KEY
            painter.setPen(theme.accent if has_ring else Qt.GlobalColor.transparent)
            painter.setBrush(theme.selected if selected else theme.hover)
            painter.drawRoundedRect(QRectF(box).adjusted(0.5, 0.5, -0.5, -0.5), 6, 6)
        top = QRect(box.left() + 34, box.top() + 8, box.width() - 44, 20)
        bottom = top.translated(0, 19)
        icon(look.icon, theme.of(look.tone)).paint(
            painter, box.left() + 11, top.top() + 3, MARK, MARK
        )
        seconds = self._clock() - run.updated_at
        age = "now" if seconds < 60 else duration(seconds)
        taken = self._small.write_at_right(painter, top, age, theme.muted)
        self._large.write(painter, top.adjusted(0, 0, -taken - 8, 0), run.title, theme.text)
        marks: list[tuple[object, str, Tone]] = [
            (conflict_of(run, facts), "triangle-alert", "warn"),
            (run.race, "flag", "faint"),
        ]
        for name, tone in [(name, tone) for wanted, name, tone in marks if wanted]:
            bottom.adjust(0, 0, -MARK - 4, 0)
            icon(name, theme.of(tone)).paint(
                painter, bottom.right() + 5, bottom.top() + 3, MARK, MARK
            )
        self._small.write(painter, bottom, look.words, theme.muted)
        painter.restore()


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
