"""The dot that shows an agent's state, and the gauge of its context."""

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from forkyard.api.values.agents import State
from forkyard.ui.theme import Tone, colours
from forkyard.ui.widgets import set_tooltip

TONES: dict[State, Tone] = {
    State.PAUSED: "text",
    State.BLOCKED: "warn",
    State.BUSY: "accent",
    State.ONLINE: "good",
    State.IDLE: "muted",
    State.OFFLINE: "muted",
}
NEARLY_DUE = 10  # Percentage points short of a handoff.


class StateDot(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._state = State.OFFLINE
        self.setFixedSize(12, 12)

    def show_state(self, state: State) -> None:
        self._state = state
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        colour = colours().of(TONES[self._state])
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(colour)
            if self._state == State.PAUSED:
                for left in (2, 7):
                    painter.drawRoundedRect(QRectF(left, 1, 3, 10), 1, 1)
            elif self._state == State.OFFLINE:
                painter.setPen(QPen(colour, 1.5))
                painter.setBrush(Qt.BrushStyle.NoBrush)
                painter.drawEllipse(QPointF(6, 6), 4.25, 4.25)
            else:
                painter.drawEllipse(QPointF(6, 6), 5.5, 5.5)
            if self._state == State.BLOCKED:
                painter.setBrush(colours().panel)
                painter.drawRect(QRectF(5.25, 2.5, 1.5, 4.25))
                painter.drawRect(QRectF(5.25, 8, 1.5, 1.5))


class Gauge(QWidget):
    """How full the context is, with a mark where a handoff starts. Hidden while unknown."""

    def __init__(self) -> None:
        super().__init__()
        self._fill = 0.0
        self._mark: int | None = None
        self.setFixedHeight(10)

    def show_fill(self, percent: float | None, mark: int | None) -> None:
        self._fill, self._mark = percent or 0, mark
        self.setVisible(percent is not None)
        words = f"Context {self._fill:.0f}% full" + (f", handoff at {mark}%" if mark else "")
        self.setAccessibleName(words)
        set_tooltip(self, words)
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, width = colours(), self.width()
        nearly_due = self._fill >= (self._mark or 100) - NEARLY_DUE
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            filled = theme.warn if nearly_due else theme.accent
            for colour, percent in ((theme.border, 100.0), (filled, min(self._fill, 100))):
                painter.setBrush(colour)
                painter.drawRoundedRect(QRectF(0, 3, width * percent / 100, 4), 2, 2)
            if self._mark:
                painter.fillRect((width - 1) * self._mark // 100, 1, 1, 8, theme.text)
