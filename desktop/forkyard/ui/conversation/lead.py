"""Ask the lead: the project's one lasting conversation."""

from collections.abc import Callable
from functools import partial

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QMenu, QWidget

from forkyard import api
from forkyard.api.conversations import Lead
from forkyard.api.requests import Call
from forkyard.api.values.events import Continued, Paused, PauseLapsed
from forkyard.api.values.seats import LeadState, lead_seat
from forkyard.ui.context import Context
from forkyard.ui.conversation.chat import Chat, occupant_words
from forkyard.ui.conversation.handoff_menu import add_handoff_actions, emptied
from forkyard.ui.panels.agents.asks import ASK_EVENTS, AskQueue
from forkyard.ui.theme import ui_font
from forkyard.ui.widgets import (
    ElidedLabel,
    EmptyState,
    action,
    button,
    column,
    divider,
    label,
    literal,
    menu_button,
    row,
)

_ABOUT = (
    "It reads your checkout and changes nothing. It can start runs when you say yes, "
    "and tell you how they went. The conversation lasts."
)
_WORDS: dict[LeadState, str] = {
    "idle": "Reads your checkout, and changes nothing",
    "starting": "Starting…",
    "working": "Working…",
    "stalled": "Stopped before it answered",
}


class LeadView(QWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self._state = Lead()
        self.chat = Chat(context, EmptyState("Ask the lead about this project", _ABOUT))
        self.chat.history.can_continue = True
        self.chat.composer.set_placeholder("Ask about the code, or say what should be done.")
        self.setFocusProxy(self.chat.composer)
        self._asks = AskQueue(context, wide=True)
        self.chat.above_composer.insertWidget(0, self._asks)
        self._words = ElidedLabel("", "muted")
        self._stop = button(
            "Stop", partial(self._do, "Stopping the lead", api.conversations.stop_lead)
        )
        self._resume = button(
            "Try again", partial(self._do, "Starting the lead", api.conversations.wake_lead)
        )
        self._menu = QMenu()
        self._menu.aboutToShow.connect(self._fill_menu)
        self._agent = menu_button("", self._menu, flat=True)
        self._agent.setAccessibleName("Agent")
        title = label("Lead", font=ui_font(15, bold=True))
        title.setMinimumHeight(32)
        controls = (self._resume, self._stop, self._agent)
        header = row(title, self._words, None, *controls, spacing=10, margins=(16, 8, 16, 8))
        self.setLayout(column(header, divider(), self.chat, spacing=0))
        context.project_changed.connect(self._show_project)
        context.ticked.connect(self._look_for_a_dead_worker)
        context.watch(self, (*ASK_EVENTS, Paused, PauseLapsed, Continued), lambda _: self._load())
        self.chat.history.loaded.connect(self._load)
        self._show_project()

    def focus_composer(self) -> None:
        self.chat.composer.setFocus()

    def showEvent(self, event: QShowEvent) -> None:
        self._load()

    def _show_project(self) -> None:
        project = self._context.project
        seat = lead_seat(project) if project else None
        self._context.drop(self, "state")
        self._show(Lead())
        self.chat.history.show_seat(seat)
        send = partial(api.conversations.ask_lead, project) if project else None
        self.chat.write_to(seat, send)
        self.chat.footer.setVisible(bool(project))

    def _look_for_a_dead_worker(self) -> None:
        if self._state.doing in ("starting", "working"):
            self._load()

    def _load(self) -> None:
        if (project := self._context.project) and self.isVisible():
            read = api.conversations.lead(lead_seat(project))
            self._context.query(self, "state", read, self._show)

    def _show(self, state: Lead) -> None:
        self._state = state
        words = "Paused" if state.paused else _WORDS[state.doing]
        self._words.setText("Needs you" if state.asks else words)
        self._asks.show_asks(state.asks)
        self._stop.setVisible(state.doing != "idle")
        self._resume.setVisible(state.doing == "stalled")
        self._agent.setVisible(bool(state.seat))
        self._agent.setText(literal(occupant_words(state.seat)) if state.seat else "")

    def _do(self, doing: str, what: Callable[[str], Call[None]]) -> None:
        if seat := self._state.seat:
            self._context.act(doing, what(seat.id))

    def _fill_menu(self) -> None:
        context, seat, project = self._context, self._state.seat, self._context.project
        if not (seat and project):
            return
        add_handoff_actions(context, emptied(self._menu), seat.id)
        self._menu.addSeparator()

        def save() -> None:
            key, depth = ("lead", "may_start_runs"), api.settings.PRIVATE
            saving = api.settings.edit(project, {depth: {key: allowed.isChecked()}})
            context.act("Saving the setting", saving)

        allowed = action(self._menu, "Start runs without asking", save)
        allowed.setCheckable(True)
        reading = api.settings.of_project(project).then(lambda found: found.lead.may_start_runs)
        context.query(allowed, "setting", reading, allowed.setChecked)
