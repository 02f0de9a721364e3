"""Paints a row of the inbox: a heading, or a mark with a title and a state."""

from dataclasses import replace

from PySide6.QtCore import QRect, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QFont, QFontMetrics, QPainter
from PySide6.QtWidgets import QStyle, QStyledItemDelegate, QStyleOptionViewItem, QWidget

from forkyard.api.lines import Look
from forkyard.api.looks import conflict_of, goal_look, look_of
from forkyard.api.overview import Facts
from forkyard.api.values.runs import COUNTED_AT_MOST, MERGEABLE, InboxRow, Section, size
from forkyard.system.text import duration, printable
from forkyard.ui.context import Context
from forkyard.ui.overview import Overview
from forkyard.ui.theme import colours, icon, ui_font
from forkyard.ui.widgets import PagedModel
from forkyard.ui.widgets.paged import Index

ROW_HEIGHT, HEADING_HEIGHT = 48, 32
MERGE_ALL, MERGE_ALL_WIDTH = "Merge all", 76
MARK = 14
_FOCUSED_BY_KEY = QStyle.StateFlag.State_HasFocus | QStyle.StateFlag.State_KeyboardFocusChange


def look_of_row(item: InboxRow, facts: Facts) -> Look:
    if item.run:
        look = look_of(item.run, facts)
        # The section says that it is approved, and the room goes to what is to be read.
        is_plain = item.run.status in MERGEABLE and look.icon == "check"
        words = size(item.run) if is_plain and item.remarks else look.words
        words = words.removeprefix("Needs you · ")
        return replace(look, words=" · ".join(filter(None, (words, item.remarks))))
    if item.goal:
        return goal_look(item.goal, item.cost)
    return Look("", "muted", "999+" if item.count >= COUNTED_AT_MOST else str(item.count))


class RunDelegate(QStyledItemDelegate):
    def __init__(
        self, view: QWidget, context: Context, rows: PagedModel[InboxRow], overview: Overview
    ) -> None:
        super().__init__(view)
        self._clock, self._rows, self._overview = context.core.now, rows, overview
        self._large, self._small = _Writer(ui_font()), _Writer(ui_font(12))
        self._unread, self._heading = _Writer(ui_font(bold=True)), _Writer(ui_font(12, bold=True))
        self.folded: frozenset[str] = frozenset()

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(100, HEADING_HEIGHT if self._rows.rows[index.row()].section else ROW_HEIGHT)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        item, theme = self._rows.rows[index.row()], colours()
        look, box = look_of_row(item, self._overview.facts), option.rect.adjusted(6, 1, -6, -1)
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        selected = option.state & QStyle.StateFlag.State_Selected and not item.section
        has_ring = option.state & _FOCUSED_BY_KEY == _FOCUSED_BY_KEY
        if selected or has_ring or option.state & QStyle.StateFlag.State_MouseOver:
            painter.setPen(theme.accent if has_ring else Qt.GlobalColor.transparent)
            painter.setBrush(theme.selected if selected else theme.hover)
            painter.drawRoundedRect(QRectF(box).adjusted(0.5, 0.5, -0.5, -0.5), 6, 6)
        if item.section:
            self._paint_heading(painter, box.adjusted(8, 0, -8, 0), item.section, look.words)
        else:
            self._paint_row(
                painter, box.adjusted(18 if item.run and item.goal else 0, 0, 0, 0), item, look
            )
        painter.restore()

    def _paint_heading(self, painter: QPainter, area: QRect, section: Section, count: str) -> None:
        theme, is_folded = colours(), section in self.folded
        if is_folded:
            icon("chevron-right", theme.muted).paint(
                painter, area.left(), area.top() + 8, MARK, MARK
            )
        words = area.adjusted(20 * is_folded, 0, 0, 0)
        self._heading.write(painter, words, f"{section} · {count}", theme.muted)
        if section == Section.READY:
            self._heading.write_at_right(painter, area, MERGE_ALL, theme.accent)

    def _paint_row(self, painter: QPainter, box: QRect, item: InboxRow, look: Look) -> None:
        run, theme = item.run, colours()
        top = QRect(box.left() + 30, box.top() + 4, box.width() - 38, 20)
        bottom = top.translated(0, 18)
        icon(look.icon, theme.of(look.tone)).paint(
            painter, box.left() + 8, top.top() + 3, MARK, MARK
        )
        writer, taken = self._large, 0
        if run and run.is_unread and not run.goal_id:
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(theme.accent)
            painter.drawEllipse(top.right() - 7, top.top() + 6, 8, 8)
            writer, taken = self._unread, 8
        elif run and (seconds := self._clock() - run.updated_at) >= 60:
            taken = self._small.write_at_right(painter, top, duration(seconds), theme.muted)
        writer.write(painter, top.adjusted(0, 0, -taken - 8, 0), item.title, theme.text)
        marks: list[tuple[object, str]] = [
            (run and conflict_of(run, self._overview.facts), "arrow-right-left"),
            (run and run.race, "users"),
        ]
        for name in [name for wanted, name in marks if wanted]:
            bottom.adjust(0, 0, -MARK - 4, 0)
            icon(name, theme.faint).paint(painter, bottom.right() + 5, bottom.top() + 3, MARK, MARK)
        self._small.write(painter, bottom, look.words, theme.muted)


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
