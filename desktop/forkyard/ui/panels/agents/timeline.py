"""An agent's states and sessions over the last day, and how long it waited for the user."""

import time

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from forkyard.api.values.agents import State, Timeline
from forkyard.system.text import duration, plural
from forkyard.ui.panels.agents.marks import TONES
from forkyard.ui.theme import colours, ui_font
from forkyard.ui.widgets import column, label, set_style, set_tooltip


def length_of(seconds: float) -> str:
    """Two units, since a total of 1h 55m is not 1h."""
    if seconds < 60:
        return duration(seconds)
    unit, smaller = (3600, 60) if seconds >= 3600 else (60, 1)
    rest = seconds % unit
    return f"{duration(seconds)} {duration(rest)}" if rest >= smaller else duration(seconds)


class _Band(QWidget):
    """States above, sessions below, from the agent's first activity to its last."""

    def __init__(self) -> None:
        super().__init__()
        self._timeline = Timeline(0, 0, [], [])
        self.setFixedHeight(42)
        self.setMouseTracking(True)
        self.setAccessibleName("Timeline")

    def show_timeline(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self.setVisible(bool(timeline.stretches))
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if not (stretches := self._timeline.stretches):
            return
        theme = colours()
        with QPainter(self) as painter:
            painter.fillRect(QRectF(0, 0, self.width(), 16), theme.line)
            # Waits go on top, so that a short one is never covered.
            for each in sorted(stretches, key=lambda each: each.state == State.BLOCKED):
                colour = theme.faint if each.state == State.IDLE else theme.of(TONES[each.state])
                painter.fillRect(self._box(each.start, each.end, 0, 16), colour)
            for start, end in self._timeline.sessions:
                painter.fillRect(self._box(start, end, 19, 2).adjusted(0, 0, -1, 0), theme.muted)
            painter.setFont(ui_font(11))
            painter.setPen(theme.muted)
            axis, last = QRectF(0, 25, self.width(), 16), stretches[-1].end
            painter.drawText(axis, Qt.AlignmentFlag.AlignLeft, _clock(stretches[0].start))
            ending = "now" if last == self._timeline.end else _clock(last)
            painter.drawText(axis, Qt.AlignmentFlag.AlignRight, ending)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        under = [
            f"{each.state} for {length_of(each.end - each.start)} from {_clock(each.start)}"
            for each in self._timeline.stretches
            if self._box(each.start, each.end, 0, self.height()).contains(event.position())
        ]
        set_tooltip(self, "\n".join(under[:8]))

    def _box(self, start: float, end: float, top: float, height: float) -> QRectF:
        first, last = self._timeline.stretches[0].start, self._timeline.stretches[-1].end
        left, right = (round((at - first) / (last - first) * self.width()) for at in (start, end))
        return QRectF(min(left, self.width() - 2), top, max(right - left, 2), height)


class TimelineView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._band = _Band()
        self._waited = label(font=ui_font(12))
        self._totals = label("", "muted", font=ui_font(12), wrap=True)
        self.setLayout(column(self._band, self._waited, self._totals, spacing=2))

    def show_timeline(self, timeline: Timeline) -> None:
        self._band.show_timeline(timeline)
        waited = timeline.seconds_in(State.BLOCKED)
        self._waited.setText(f"Waited {length_of(waited)} for you" if waited else "No wait for you")
        set_style(self._waited, tone="warn" if waited else "text")
        totals = [
            f"{state} {length_of(seconds)}".replace(" ", "\u00a0")
            for state in (State.BUSY, State.PAUSED, State.ONLINE, State.IDLE)
            if (seconds := timeline.seconds_in(state)) >= 1
        ]
        sessions = plural(len(timeline.sessions), "session").replace(" ", "\u00a0")
        self._totals.setText("Last 24 hours: " + " · ".join([sessions, *totals]))


def _clock(at: float) -> str:
    is_today = time.localtime(at)[:3] == time.localtime()[:3]
    return time.strftime("%H:%M" if is_today else "%a %H:%M", time.localtime(at))
