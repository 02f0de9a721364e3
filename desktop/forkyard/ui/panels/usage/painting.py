"""Paints the bars with their axes, on the screen or into a picture."""

import math

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QBrush, QColor, QFontMetricsF, QPainter

from forkyard.ui.panels.usage.bars import OTHERS, TITLES, Bars
from forkyard.ui.theme import backend_colour, colours, ui_font

_WIDEST_BAR = 44
_TITLE_HEIGHT, _DATES_HEIGHT = 22, 20
_Align = Qt.AlignmentFlag


def colour_of(bars: Bars, key: str) -> QColor:
    if bars.by == "backend":
        return backend_colour(key)
    if key == OTHERS or key not in bars.names:
        return colours().faint
    series = colours().series
    # By name, so that a key keeps its colour when another measure changes the order.
    return series[sorted(name for name in bars.names if name).index(key) % len(series)]


class Plot:
    """Where each part of the chart lies within `area`."""

    def __init__(self, bars: Bars, area: QRectF) -> None:
        self.bars, self._area, self._ticks = bars, area, bars.ticks()
        self._metrics = QFontMetricsF(ui_font(11))
        axis = max(self._metrics.horizontalAdvance(bars.tick_label(t)) for t in self._ticks)
        self.inner = area.adjusted(math.ceil(axis) + 8, _TITLE_HEIGHT, 0, -_DATES_HEIGHT)
        self._pitch = self.inner.width() / max(len(bars.bars), 1)

    def column(self, number: int) -> QRectF:
        left = self.inner.left() + number * self._pitch
        return QRectF(left, self.inner.top(), self._pitch, self.inner.height())

    def number_at(self, place: QPointF) -> int | None:
        if self._pitch <= 0:
            return None
        number = math.floor((place.x() - self.inner.left()) / self._pitch)
        return number if 0 <= number < len(self.bars.bars) else None

    def paint(self, painter: QPainter, highlighted: int | None = None) -> None:
        if not self.bars.bars or self.inner.isEmpty():
            return
        painter.setFont(ui_font(11))
        if highlighted is not None:
            painter.fillRect(self.column(highlighted), colours().hover)
        self._paint_title(painter)
        self._paint_axis(painter)
        self._paint_dates(painter)
        for number in range(len(self.bars.bars)):
            self._paint_bar(painter, number)

    def _y(self, value: float) -> int:
        return round(self.inner.bottom() - self.inner.height() * value / (self._ticks[-1] or 1))

    def _paint_title(self, painter: QPainter) -> None:
        bars = self.bars
        parts = [f"{TITLES[bars.measure]} by {bars.step}"]
        if bars.measure == "cost":
            parts += ["estimated"] if bars.cost.estimated else []
            parts += ["incomplete"] if bars.cost.incomplete else []
        if any(segment.combined for bar in bars.bars for segment in bar.segments):
            parts.append("hatched: combined")
        title = " · ".join(parts)
        painter.setPen(colours().muted)
        shown = self._metrics.elidedText(title, Qt.TextElideMode.ElideRight, self._area.width())
        painter.drawText(self._area, _Align.AlignLeft | _Align.AlignTop, shown)

    def _paint_axis(self, painter: QPainter) -> None:
        left, inner = self._area.left(), self.inner
        roomy = inner.height() > 16 * len(self._ticks)
        for tick in self._ticks if roomy else {0, self._ticks[-1]}:
            y = self._y(tick)
            painter.fillRect(QRectF(inner.left(), y, inner.width(), 1), colours().line)
            place = QRectF(left, y - 8, inner.left() - left - 8, 16)
            where = _Align.AlignRight | _Align.AlignVCenter
            painter.drawText(place, where, self.bars.tick_label(tick))
        if len(self._ticks) == 1:
            missing = "No cost is known" if self.bars.measure == "cost" else "No tokens reported"
            painter.drawText(inner, _Align.AlignCenter, missing)

    def _paint_dates(self, painter: QPainter) -> None:
        bars, taken = self.bars, -math.inf
        widest = self._metrics.horizontalAdvance(bars.date_label(bars.bars[-1].start)) + 28
        for number in range(0, len(bars.bars), math.ceil(widest / self._pitch)):
            text = bars.date_label(bars.bars[number].start)
            width = self._metrics.horizontalAdvance(text)
            left = self.column(number).center().x() - width / 2
            left = min(max(left, self._area.left()), self._area.right() - width)
            if left > taken + 8:
                painter.drawText(QPointF(left, self.inner.bottom() + 16), text)
                taken = left + width

    def _paint_bar(self, painter: QPainter, number: int) -> None:
        gap = 3 if self._pitch >= 12 else 1 if self._pitch >= 3 else 0
        width = max(min(round(self._pitch) - gap, _WIDEST_BAR), 1)
        left = round(self.column(number).center().x() - width / 2)
        below = 0.0
        for segment in self.bars.bars[number].segments:
            bottom, top = self._y(below), self._y(below + segment.size)
            # A hairline parts the segments, and the smallest still shows.
            parted = 1 if below and bottom - top > 2 else 0
            height = max(bottom - top - parted, 1)
            area = QRectF(left, bottom - parted - height, width, height)
            painter.fillRect(area, colour_of(self.bars, segment.key))
            if segment.combined:
                painter.fillRect(area, QBrush(colours().panel, Qt.BrushStyle.BDiagPattern))
            below += segment.size
