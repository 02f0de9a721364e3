"""Ask the lead: the project's one lasting conversation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QMenu, QWidget
from sqlalchemy import Connection

from forkyard.lead.actions import ask_lead
from forkyard.lead.seat import LeadState, lead_seat, lead_state, stop_lead, wake_lead
from forkyard.ledger.store import Ledger
from forkyard.presence.asks import OpenAsk, open_asks
from forkyard.presence.events import Continued, Paused, PauseLapsed
from forkyard.presence.pausing import is_paused
from forkyard.projects.settings import private_file, project_settings
from forkyard.seats.records import Seat, find_seat
from forkyard.settings.files import edit_file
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


@dataclass(frozen=True)
class _State:
    seat: Seat | None = None
    doing: LeadState = "idle"
    paused: bool = False
    asks: Sequence[OpenAsk] = ()

    @property
    def words(self) -> str:
        if self.asks:
            return "Needs you"
        return "Paused" if self.paused else _WORDS[self.doing]


class LeadView(QWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self._state = _State()
        self.chat = Chat(context, EmptyState("Ask the lead about this project", _ABOUT))
        self.chat.history.can_continue = True
        self.chat.composer.set_placeholder("Ask about the code, or say what should be done.")
        self.setFocusProxy(self.chat.composer)
        self._asks = AskQueue(context, wide=True)
        self.chat.above_composer.insertWidget(0, self._asks)
        self._words = ElidedLabel("", "muted")
        self._stop = button("Stop", partial(self._do, "Stopping the lead", stop_lead))
        self._resume = button("Try again", partial(self._do, "Starting the lead", wake_lead))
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
        self._show(_State())
        self.chat.history.show_seat(seat)
        send = partial(ask_lead, self._context.ledger, project) if project else None
        self.chat.write_to(seat, send)
        self.chat.footer.setVisible(bool(project))

    def _look_for_a_dead_worker(self) -> None:
        if self._state.doing in ("starting", "working"):
            self._load()

    def _load(self) -> None:
        if (project := self._context.project) and self.isVisible():
            read = partial(_read, seat_id=lead_seat(project), now=self._context.ledger.clock())
            self._context.query(self, "state", read, self._show)

    def _show(self, state: _State) -> None:
        self._state = state
        self._words.setText(state.words)
        self._asks.show_asks(state.asks)
        self._stop.setVisible(state.doing != "idle")
        self._resume.setVisible(state.doing == "stalled")
        self._agent.setVisible(bool(state.seat))
        self._agent.setText(literal(occupant_words(state.seat)) if state.seat else "")

    def _do(self, doing: str, what: Callable[[Ledger, str], None]) -> None:
        if seat := self._state.seat:
            self._context.act(doing, partial(what, self._context.ledger, seat.id))

    def _fill_menu(self) -> None:
        context, seat, project = self._context, self._state.seat, self._context.project
        if not (seat and project):
            return
        add_handoff_actions(context, emptied(self._menu), seat.id)
        self._menu.addSeparator()

        def save() -> None:
            file, value = private_file(project), allowed.isChecked()
            key = ("lead", "may_start_runs")
            context.act("Saving the setting", lambda: edit_file(file, {key: value}))

        allowed = action(self._menu, "Start runs without asking", save)
        allowed.setCheckable(True)
        context.load(
            allowed,
            "setting",
            lambda: project_settings(project).lead.may_start_runs,
            allowed.setChecked,
        )


def _read(db: Connection, *, seat_id: str, now: float) -> _State:
    if not (seat := find_seat(db, seat_id)):
        return _State()
    asks = [ask for ask in open_asks(db) if ask.agent == seat.agent]
    return _State(seat, lead_state(db, seat, now), is_paused(db, seat.agent), asks)
