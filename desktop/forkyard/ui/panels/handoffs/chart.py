"""A seat's context fill. The mouse and the keys show exact figures; a click picks a handoff."""

from collections.abc import Sequence

from PySide6.QtCore import QEvent, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QFocusEvent, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QSizePolicy, QToolTip, QWidget

from forkyard.api.values.seats import FillHistory, Handoff, handoff_summary
from forkyard.ui.conversation.documents import clock_time
from forkyard.ui.panels.handoffs.plot import Plot
from forkyard.ui.theme import colours, ui_font
from forkyard.ui.widgets import tooltip


class FillChart(QWidget):
    handoff_clicked = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.curve = FillHistory("")
        self.plot: Plot | None = None
        self._handoffs: Sequence[Handoff] = ()
        self._chosen: int | None = None
        self._pointed: int | None = None
        self.setAccessibleName("Context fill chart")
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    def show_curve(self, curve: FillHistory, handoffs: Sequence[Handoff]) -> None:
        if curve.seat != self.curve.seat or len(curve.points) < len(self.curve.points):
            self._pointed = None
        self.curve, self._handoffs = curve, handoffs
        self._lay_out()

    def choose(self, handoff: Handoff) -> None:
        self._chosen = handoff.seq
        self.update()

    @property
    def why_empty(self) -> str:
        if self.curve.has_unknown_window:
            return "The context window is unknown, so fill starts no handoff."
        return "No fill is reported yet."

    def minimumSizeHint(self) -> QSize:
        return QSize(80, 30)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._lay_out()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            if self.hasFocus():
                painter.setPen(colours().accent)
                painter.drawRect(self.rect().adjusted(0, 0, -1, -1))
            if self.plot:
                pointed = None if self._pointed is None else self.curve.points[self._pointed]
                self.plot.paint(painter, self._chosen, pointed)
            else:
                painter.setFont(ui_font(12))
                painter.setPen(colours().muted)
                middle = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
                painter.drawText(self.rect().adjusted(12, 0, -12, 0), middle, self.why_empty)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self.plot:
            x = event.position().x()
            self._point_at(self.plot.point_near(x), self.plot.handoff_near(x))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self.plot and (handoff := self.plot.handoff_near(event.position().x())):
            self.handoff_clicked.emit(handoff)

    def leaveEvent(self, event: QEvent) -> None:
        self._point_at(None)

    def focusOutEvent(self, event: QFocusEvent) -> None:
        self._point_at(None)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        count, keys = len(self.curve.points), Qt.Key
        steps: dict[int, int] = {keys.Key_Left: -1, keys.Key_Right: 1}
        steps |= {keys.Key_Home: -count, keys.Key_End: count}
        if count and event.key() in steps:
            here = count if self._pointed is None else self._pointed
            self._point_at(min(max(here + steps[event.key()], 0), count - 1))
        else:
            super().keyPressEvent(event)

    def _lay_out(self) -> None:
        area = QRectF(self.rect().adjusted(10, 0, -2, -2))
        self.plot = Plot(self.curve.points, self._handoffs, area) if self.curve.points else None
        self.update()

    def _point_at(self, number: int | None, handoff: Handoff | None = None) -> None:
        was_pointing, self._pointed = self._pointed is not None, number
        self.update()
        if self.plot and number is not None:
            point = self.curve.points[number]
            text = (
                f"{clock_time(point.at)} · {point.percent:.0f}% full: {point.tokens:,} of "
                f"{point.window:,} tokens. Hands off at {point.at_percent}%."
            ) + (f"\n{handoff_summary(handoff.event)}." if handoff else "")
            self.setAccessibleDescription(text)
            QToolTip.showText(
                self.mapToGlobal(self.plot.place(point).toPoint()), tooltip(text), self
            )
        elif was_pointing:
            QToolTip.hideText()
