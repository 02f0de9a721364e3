"""The dock: a card for each agent, those that need the user first."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QMenu, QWidget

from forkyard import api
from forkyard.api.agents import Scene
from forkyard.api.values.agents import Agent, State
from forkyard.api.values.events import (
    AgentEvent,
    Envelope,
    HandedOff,
    RunEnded,
    RunRenamed,
    StatusSet,
    is_one_of,
)
from forkyard.ui.context import Context
from forkyard.ui.panels.agents.card import AgentCard
from forkyard.ui.panels.agents.connect import ConnectDialog
from forkyard.ui.panels.agents.menus import set_paused
from forkyard.ui.panels.agents.rules import RulesDialog
from forkyard.ui.widgets import (
    EmptyState,
    action,
    button,
    column,
    icon_button,
    label,
    row,
    scrolling,
    surface,
)

CARDS_AT_ONCE = 40
SLOW_TICKS = 30


class AgentsPanel(QWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self._cards: dict[str, AgentCard] = {}
        self._selected: str | None = None
        self._limit = CARDS_AT_ONCE
        self._with_offline = False
        self._wanted_request = ""
        self._ticks = 0
        self._list = column(spacing=0)
        self._more = button("Show more", self._show_more, link=True)
        self._offline = button("", self._toggle_offline, flat=True)
        self._scroller = scrolling(
            column(self._list, row(None, self._more, None, margins=4), None, spacing=0)
        )
        self._scroller.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._scroller.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._scroller.verticalScrollBar().valueChanged.connect(self._show_ages)
        self._empty = EmptyState(
            "No agents are working",
            "Start a run, and its agents show here with anything that they ask of you.",
            button("Connect your own agent", lambda: ConnectDialog(self).open(), link=True),
        )
        go_on = button("Continue all", lambda: set_paused(context, None, False), link=True)
        self._banner = surface("info", row(label("All are paused"), None, go_on, margins=8))
        self.setLayout(
            column(
                self._banner,
                self._scroller,
                self._empty,
                row(self._offline, None, margins=(6, 2, 6, 2)),
                spacing=0,
            )
        )
        for each in (self._banner, self._empty, self._more, self._offline):
            each.hide()
        self.corner = self._make_corner()
        context.watch(self, (AgentEvent, HandedOff, RunEnded, RunRenamed), self._follow)
        context.ticked.connect(self._tick)
        context.request_wanted.connect(self._want_request)
        context.project_changed.connect(self._load)

    def showEvent(self, event: QShowEvent) -> None:
        self._load()

    def _make_corner(self) -> QWidget:
        context, menu = self._context, QMenu(self)
        entries = {
            "Pause All Agents": lambda: set_paused(context, None, True),
            "Continue All Agents": lambda: set_paused(context, None, False),
            "Permission Rules…": lambda: RulesDialog(context, self).open(),
            "Connect Your Own Agent…": lambda: ConnectDialog(self).open(),
        }
        for text, handler in entries.items():
            context.add_command(action(menu, text, handler))
        menu.insertSeparator(menu.actions()[2])
        corner = icon_button("ellipsis", "Actions for all agents")
        corner.clicked.connect(lambda: menu.popup(corner.mapToGlobal(corner.rect().bottomLeft())))
        return corner

    def _follow(self, events: list[Envelope]) -> None:
        # Many agents change their status many times a second. The next tick shows that.
        if any(not is_one_of(event, StatusSet) for event in events):
            self._load()

    def _tick(self) -> None:
        if not self.isVisible():
            return
        self._ticks += 1
        self._show_ages()
        # Fill and waits change without an event, and a timeline grows.
        lively = (State.BUSY, State.ONLINE, State.BLOCKED, State.PAUSED)
        if any(card.agent.state in lively for card in self._cards.values()) or (
            self._selected and self._ticks % SLOW_TICKS == 0
        ):
            self._load()

    def _show_ages(self) -> None:
        """Only in sight: a new text has its card laid out again."""
        for card in self._cards.values():
            if not card.visibleRegion().isEmpty():
                card.show_age()

    def _load(self) -> None:
        if self.isVisible():
            wanted = self._limit, self._with_offline, self._selected
            self._context.query(
                self, "scene", api.agents.scene(self._context.core.now(), *wanted), self._show
            )

    def _show(self, scene: Scene) -> None:
        old = self._cards
        self._cards = {
            each.name: old.pop(each.name) if each.name in old else self._card(each)
            for each in scene.agents
        }
        for gone in old.values():
            self._list.removeWidget(gone)
            gone.hide()
            gone.deleteLater()
        for position, agent in enumerate(scene.agents):
            card = self._cards[agent.name]
            if self._list.indexOf(card) != position:
                self._list.insertWidget(position, card)
            card.show_agent(agent, self._title(agent, scene), scene.handoffs.get(agent.seat, 0))
            card.show_timeline(scene.timelines.get(agent.name))
        if self._selected not in self._cards:
            self._selected = None
        self._banner.setVisible(scene.all_paused)
        self._more.setVisible(scene.has_more)
        self._offline.setText(f"{'Hide' if self._with_offline else 'Show'} finished agents")
        self._offline.setVisible(scene.has_offline)
        self._scroller.setVisible(bool(scene.agents))
        self._empty.setVisible(not scene.agents)
        self._show_ages()
        if asking := self._cards.get(self._wanted_request):
            asking.asks.take_focus()
        self._wanted_request = ""

    def _want_request(self, agent: str) -> None:
        self._wanted_request = agent
        self._load()

    def _title(self, agent: Agent, scene: Scene) -> str:
        """An agent's own name holds an id, which is of no use to a reader."""
        if agent.run_id in scene.titles:
            return scene.titles[agent.run_id]
        if not agent.seat or agent.run_id or agent.project_id not in scene.projects:
            return agent.name
        is_current = self._context.project and self._context.project.id == agent.project_id
        return "lead" if is_current else f"lead of {scene.projects[agent.project_id]}"

    def _card(self, agent: Agent) -> AgentCard:
        card = AgentCard(self._context, agent)
        card.toggled.connect(self._toggle)
        card.stepped.connect(self._step)
        return card

    def _toggle(self, name: str) -> None:
        self._selected = None if name == self._selected else name
        self._context.agent_selected.emit(self._selected or "")
        self._load()

    def _step(self, name: str, by: int) -> None:
        names = list(self._cards)
        if 0 <= (position := names.index(name) + by) < len(names):
            card = self._cards[names[position]]
            card.setFocus()
            self._scroller.ensureWidgetVisible(card, 0, 0)

    def _show_more(self) -> None:
        self._limit += CARDS_AT_ONCE
        self._load()

    def _toggle_offline(self) -> None:
        self._with_offline = not self._with_offline
        self._load()
