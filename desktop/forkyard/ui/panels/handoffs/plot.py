"""Where each part of the fill chart lies, and how it is painted."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate, pairwise
from statistics import median

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFontMetricsF, QPainter, QPen, QPolygonF

from forkyard.api.values.seats import Handoff, Point, mark_of, sessions_of
from forkyard.ui.conversation.documents import clock_time
from forkyard.ui.theme import Tone, colours, ui_font

# A conversation can rest for days, which would squeeze its work into a hairline.
LONGEST_GAP = 6  # Times the usual gap between two reports.
MARK_TONES: dict[str | None, Tone] = {
    "fine": "good",
    "premature": "warn",
    "late": "bad",
    None: "muted",
}
_Align = Qt.AlignmentFlag


class Plot:
    def __init__(self, points: Sequence[Point], handoffs: Sequence[Handoff], area: QRectF) -> None:
        """`points` is not empty."""
        self.points = points
        self.handoffs = [handoff for handoff in handoffs if handoff.seq > points[0].seq]
        self.inner = area.adjusted(36, 8, -6, -18)
        self._top = max(100, *(point.percent for point in points))
        moments = sorted([(p.seq, p.at) for p in points] + [(s.seq, s.at) for s in self.handoffs])
        gaps = [max(b[1] - a[1], 0) for a, b in pairwise(moments)]
        longest = max(LONGEST_GAP * median(gaps or [0]), 1)
        along = [0, *accumulate(min(gap, longest) for gap in gaps)]
        scale = self.inner.width() / (along[-1] or 1)
        self._x = {
            seq: self.inner.left() + distance * scale
            for (seq, _), distance in zip(moments, along, strict=True)
        }
        self._span = moments[0][1], moments[-1][1]
        self._is_squeezed = any(gap > longest for gap in gaps)

    def place(self, point: Point) -> QPointF:
        return QPointF(self._x[point.seq], self._y(point.percent))

    def x_of(self, handoff: Handoff) -> float:
        return self._x[handoff.seq]

    def point_near(self, x: float) -> int:
        after = bisect_right(self.points, x, key=lambda point: self._x[point.seq])
        near = range(max(after - 1, 0), min(after + 1, len(self.points)))
        return min(near, key=lambda n: abs(self._x[self.points[n].seq] - x))

    def handoff_near(self, x: float) -> Handoff | None:
        nearest = min(self.handoffs, key=lambda handoff: abs(self.x_of(handoff) - x), default=None)
        return nearest if nearest and abs(self.x_of(nearest) - x) <= 5 else None

    def paint(self, painter: QPainter, chosen: int | None, pointed: Point | None) -> None:
        """`chosen` is the event of the handoff that stands out."""
        painter.setFont(ui_font(11))
        self._paint_axes(painter)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for session in sessions_of(self.points):
            self._paint_session(painter, session)
        for handoff in self.handoffs:
            self._paint_handoff(painter, handoff, handoff.seq == chosen)
        self._paint_threshold(painter)
        _dot(painter, self.place(pointed or self.points[-1]), colours().accent, 3)

    def _y(self, percent: float) -> float:
        return self.inner.bottom() - self.inner.height() * percent / self._top

    def _paint_axes(self, painter: QPainter) -> None:
        inner, theme = self.inner, colours()
        painter.setPen(theme.muted)
        for percent in (0, 50, 100) if inner.height() > 44 else (0, 100):
            y = round(self._y(percent))
            painter.fillRect(QRectF(inner.left(), y, inner.width(), 1), theme.line)
            beside = QRectF(inner.left() - 40, y - 8, 34, 16)
            painter.drawText(beside, _Align.AlignRight | _Align.AlignVCenter, f"{percent}%")
        below = QRectF(inner.left(), inner.bottom() + 3, inner.width(), 15)
        start, end = map(clock_time, self._span)
        middle = "pauses shortened" if self._is_squeezed else ""
        room = inner.width() - QFontMetricsF(painter.font()).horizontalAdvance(start + end) - 16
        painter.drawText(below, _Align.AlignLeft, start)
        if room > 0 and end != start:
            painter.drawText(below, _Align.AlignRight, end)
        if room > QFontMetricsF(painter.font()).horizontalAdvance(middle):
            painter.drawText(below, _Align.AlignHCenter, middle)

    def _paint_session(self, painter: QPainter, session: Sequence[Point]) -> None:
        line, accent = [self.place(point) for point in session], colours().accent
        floor = [QPointF(end.x(), self.inner.bottom()) for end in (line[-1], line[0])]
        tint = QColor(accent)
        tint.setAlpha(36)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(tint)
        painter.drawPolygon(QPolygonF(line + floor))
        painter.setPen(QPen(accent, 1.5))
        painter.drawPolyline(QPolygonF(line))
        if len(line) == 1:
            _dot(painter, line[0], accent, 2)

    def _paint_handoff(self, painter: QPainter, handoff: Handoff, is_chosen: bool) -> None:
        x, colour = round(self.x_of(handoff)) + 0.5, colours().of(MARK_TONES[mark_of(handoff)])
        painter.setPen(QPen(colour if is_chosen else colours().border, 1))
        painter.drawLine(QPointF(x, self.inner.top()), QPointF(x, self.inner.bottom()))
        _dot(painter, QPointF(x, self.inner.top()), colour, 4.5 if is_chosen else 3)

    def _paint_threshold(self, painter: QPainter) -> None:
        """It steps where the setting or the backend changed."""
        inner, theme, last = self.inner, colours(), self.points[-1].at_percent
        steps = [QPointF(inner.left(), self._y(self.points[0].at_percent))]
        for before, point in pairwise(self.points):
            if before.at_percent != point.at_percent:
                x = self._x[point.seq]
                steps += [QPointF(x, self._y(each.at_percent)) for each in (before, point)]
        steps.append(QPointF(inner.right(), self._y(last)))
        painter.setPen(QPen(theme.warn, 1, Qt.PenStyle.DashLine))
        painter.drawPolyline(QPolygonF([QPointF(p.x(), round(p.y()) + 0.5) for p in steps]))
        first = self.points[0].at_percent
        above = QPointF(inner.left() + 4, self._y(first) + (13 if first > 50 else -4))
        painter.drawText(above, f"{first}%")


def _dot(painter: QPainter, centre: QPointF, colour: QColor, radius: float) -> None:
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(colour)
    painter.drawEllipse(centre, radius, radius)
