"""One agent in the dock."""

from dataclasses import replace

from PySide6.QtCore import QPoint, Qt, Signal
from PySide6.QtGui import (
    QContextMenuEvent,
    QFocusEvent,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
)
from PySide6.QtWidgets import QWidget

from forkyard.api.values.agents import Agent, State, Timeline
from forkyard.system.text import duration, first_line, plural, printable
from forkyard.ui.context import Context
from forkyard.ui.panels.agents.asks import AskQueue
from forkyard.ui.panels.agents.marks import TONES, Gauge, StateDot
from forkyard.ui.panels.agents.menus import MessageDialog, agent_menu, set_paused
from forkyard.ui.panels.agents.timeline import TimelineView
from forkyard.ui.theme import colours, ui_font
from forkyard.ui.widgets import (
    ElidedLabel,
    button,
    column,
    icon_button,
    label,
    row,
    set_style,
    set_tooltip,
)


def describe(agent: Agent, handoffs: int) -> str:
    """The line under the name: "claude · wants to run"."""
    doing = []
    if agent.asks:
        doing = [agent.asks[0].wish]
    elif agent.waiting:
        doing = ["waits for a message"]
    elif agent.status and agent.state == State.BUSY:
        doing = [first_line(agent.status.text or agent.status.state, 300)]
    else:
        doing += [plural(handoffs, "handoff")] if handoffs else []
        doing += [] if agent.fill_percent is None else [f"{agent.fill_percent:.0f}% full"]
    doing += [f"{agent.unread} unread"] if agent.unread else []
    # Both agents of a run have its title.
    if agent.seat and agent.seat.endswith("/reviewer") and doing != ["reviewing"]:
        doing.insert(0, "reviewer")
    return " · ".join([agent.backend or ("MCP" if doing else "outside agent, over MCP"), *doing])


class AgentCard(QWidget):
    toggled = Signal(str)
    stepped = Signal(str, int)  # An arrow key: the agent's name, and -1 or 1.

    def __init__(self, context: Context, agent: Agent) -> None:
        super().__init__()
        self.agent, self._context = agent, context
        self._dot, self._gauge = StateDot(), Gauge()
        self._name = ElidedLabel()
        self._state = label(font=ui_font(12))
        self._doing = ElidedLabel("", "muted", font=ui_font(12))
        self.asks = AskQueue(context, wide=False)
        self._continue = button("Continue", lambda: set_paused(context, agent.name, False))
        self._message = button("Message…", lambda: MessageDialog(context, self.agent, self).open())
        self._details: _Details | None = None
        heading = row(self._dot, self._name, self._state, spacing=6)
        heading.setStretch(1, 1)
        offers = row(self._continue, self._message, None, spacing=6)
        self._column = column(
            heading,
            self._doing,
            self._gauge,
            self.asks,
            offers,
            spacing=5,
            margins=(14, 12, 14, 12),
        )
        self.setLayout(self._column)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAccessibleName(agent.name)
        self._has_ring = False
        self._look: tuple[Agent, str, str] | None = None

    def show_agent(self, agent: Agent, title: str, handoffs: int) -> None:
        self.agent, doing = agent, describe(agent, handoffs)
        # Of many agents, few look different from a second ago.
        status = agent.status and replace(agent.status, at=0)
        look = replace(agent, status=status), title, doing
        if look != self._look:
            self._look = look
            self._fill_in(agent, title, doing)

    def _fill_in(self, agent: Agent, title: str, doing: str) -> None:
        self._name.setText(printable(title))
        self._dot.show_state(agent.state)
        set_style(self._state, tone=TONES[agent.state])
        self._doing.setText(doing)
        self._gauge.show_fill(agent.fill_percent, agent.at_percent)
        self.asks.show_asks(agent.asks)
        self._continue.setVisible(agent.state == State.PAUSED)
        self._message.setVisible(agent.waiting)
        status = [agent.status.task, agent.status.text] if agent.status else []
        set_tooltip(self._name, agent.name)
        set_tooltip(self._doing, "\n".join(filter(None, status)))
        self.setAccessibleDescription(f"{agent.state}. {self._doing.text()}")
        self.show_age()

    def show_age(self) -> None:
        age = int(self._context.core.now() - self.agent.since)
        self._state.setText(f"{self.agent.state} {duration(age)}")

    def show_timeline(self, timeline: Timeline | None) -> None:
        """A card is selected while it shows a timeline."""
        if timeline and not self._details:
            self._details = _Details(self)
            self._column.addWidget(self._details)
            self.update()
        if timeline and self._details:
            self._details.timeline.show_timeline(timeline)
        elif self._details:
            self._details.hide()
            self._details.deleteLater()
            self._details = None
            self.update()

    def open_run(self) -> None:
        if self.agent.run_id:
            self._context.open_run(self.agent.run_id, "conversation")

    def open_menu(self, place: QPoint) -> None:
        agent_menu(self._context, self.agent, self.window()).popup(place)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self.toggled.emit(self.agent.name)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if event.position().y() < self._doing.geometry().bottom():
            self.open_run()

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        self.open_menu(event.globalPos())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key = event.key() if self.hasFocus() and not event.modifiers() else None
        if key in (Qt.Key.Key_Up, Qt.Key.Key_Down):
            self.stepped.emit(self.agent.name, -1 if key == Qt.Key.Key_Up else 1)
        elif key == Qt.Key.Key_Space:
            self.toggled.emit(self.agent.name)
        elif key == Qt.Key.Key_Return:
            self.open_run()
        else:
            super().keyPressEvent(event)

    def focusInEvent(self, event: QFocusEvent) -> None:
        self._has_ring = event.reason() != Qt.FocusReason.MouseFocusReason
        super().focusInEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        theme = colours()
        with QPainter(self) as painter:
            if self._details:
                painter.fillRect(self.rect(), theme.raised)
            painter.fillRect(0, self.height() - 1, self.width(), 1, theme.line)
            if self._has_ring and self.hasFocus():
                painter.setPen(theme.accent)
                painter.drawRect(self.rect().adjusted(1, 1, -2, -2))


class _Details(QWidget):
    def __init__(self, card: AgentCard) -> None:
        super().__init__()
        self.timeline = TimelineView()
        more = icon_button("ellipsis", f"Actions for {card.agent.name}")
        more.clicked.connect(lambda: card.open_menu(more.mapToGlobal(more.rect().bottomLeft())))
        links = [button("Open run", card.open_run, link=True)] if card.agent.run_id else []
        self.setLayout(
            column(self.timeline, row(*links, None, more), spacing=2, margins=(0, 6, 0, 0))
        )
