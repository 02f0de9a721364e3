"""The Handoffs dock: one seat's context fill, the project's handoffs, and what they suggest."""

from functools import partial

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QResizeEvent, QShowEvent
from PySide6.QtWidgets import QBoxLayout, QMenu, QStackedLayout, QWidget

from forkyard import api
from forkyard.api.handoffs import Charted
from forkyard.api.values.events import Envelope, FillReported, HandoffEvent, Occupied, is_one_of
from forkyard.api.values.seats import Handoff, Seat, Suggestion
from forkyard.system.errors import explain
from forkyard.system.text import first_line
from forkyard.ui.context import Context
from forkyard.ui.conversation.chat import occupant_words
from forkyard.ui.conversation.dialogs import show_text
from forkyard.ui.panels.handoffs.advice import Advice
from forkyard.ui.panels.handoffs.chart import FillChart
from forkyard.ui.panels.handoffs.table import HandoffRows, agent_name
from forkyard.ui.theme import ui_font
from forkyard.ui.widgets import (
    ElidedLabel,
    EmptyState,
    Table,
    action,
    column,
    literal,
    menu_button,
    row,
    surface,
)

STACKED_FROM_HEIGHT = 340
_NOTHING_YET = (
    "No context to show yet",
    "Start a run or ask the lead. How full each session gets, and every handoff, appears here.",
)


class HandoffsPanel(QWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self._seats: list[Seat] = []
        self._wanted = context.selected_run  # The id of a run or a seat, or an agent's name.
        self._is_stale = self._is_loading = False
        self.chart, self._advice = FillChart(), Advice(context)
        none = EmptyState("No handoffs yet", "A fresh session takes over at the dashed line.")
        self.table = Table(HandoffRows(context), "Handoffs", none)
        self.table.hides_what_does_not_fit = True
        self._caption = ElidedLabel("", "muted", font=ui_font(12))
        charted = column(row(self._caption, margins=(14, 7, 0, 0)), self.chart, spacing=2)
        self._figures = row(charted, self.table, spacing=4)
        self._figures.setStretch(0, 2)
        self._figures.setStretch(1, 4)
        self._empty = EmptyState(*_NOTHING_YET)
        self._pages = QStackedLayout(self)
        self._pages.addWidget(self._empty)
        self._pages.addWidget(surface(None, column(self._figures, self._advice, spacing=0)))
        self._menu = QMenu()
        self._menu.aboutToShow.connect(self._offer_seats)
        self.corner = menu_button("", self._menu, flat=True)
        self.corner.setAccessibleName("Agent in the chart")
        self.corner.setEnabled(False)
        self.table.chosen.connect(self._show_handoff)
        self.table.opened.connect(self._open_brief)
        self.table.menu_requested.connect(self._show_menu)
        self.chart.handoff_clicked.connect(self._select)
        self._advice.applied.connect(self._load_log)
        for signal in (context.run_selected, context.agent_selected):
            signal.connect(self._chart)
        context.project_changed.connect(self._load_all)
        context.settings_changed.connect(self._load_log)
        context.ticked.connect(self._tick)
        context.watch(self, (HandoffEvent, FillReported, Occupied), self._on_events)

    def showEvent(self, event: QShowEvent) -> None:
        self._load_all()

    def resizeEvent(self, event: QResizeEvent) -> None:
        ways = QBoxLayout.Direction
        is_tall = self.height() >= STACKED_FROM_HEIGHT
        self._figures.setDirection(ways.TopToBottom if is_tall else ways.LeftToRight)

    def _on_events(self, envelopes: list[Envelope]) -> None:
        # Busy agents report many times a second, so the next tick redraws the chart.
        self._is_stale = True
        if any(is_one_of(envelope, HandoffEvent) for envelope in envelopes):
            self._load_log()

    def _tick(self) -> None:
        if self._is_stale and not self._is_loading:
            self._load_chart()

    def _chart(self, wanted: str) -> None:
        self._wanted = wanted
        self._load_chart()

    def _load_all(self) -> None:
        self._load_chart()
        self._load_log()

    def _load_chart(self) -> None:
        if self.isVisible():
            self._is_stale, self._is_loading = False, True
            project, known = self._context.project, self.chart.curve
            read = api.handoffs.chart(project, self._wanted, known)
            self._context.query(self, "chart", read, self._show_chart, self._show_error)

    def _load_log(self) -> None:
        if not ((project := self._context.project) and self.isVisible()):
            return

        def show(found: list[Suggestion]) -> None:
            self._advice.show_suggestions(project, found)

        def unknown(error: Exception) -> None:
            show([])
            self._context.report(error)

        self.table.rows.set_fetch(
            lambda page: api.handoffs.page(project.id, page.after, page.limit)
        )
        read = api.handoffs.suggestions(project)
        self._context.query(self, "advice", read, show, unknown)

    def _show_chart(self, charted: Charted) -> None:
        self._seats, self._is_loading = charted.seats, False
        seat = next(iter(charted.seats), None)
        self._empty.set_text(*_NOTHING_YET)
        self._pages.setCurrentIndex(1 if seat else 0)
        self.corner.setEnabled(bool(seat))
        self.corner.setText(_name(seat) if seat else "Agent")
        self._caption.setText(f"Context fill · {occupant_words(seat)}" if seat else "")
        self.chart.show_curve(charted.curve, charted.handoffs)

    def _show_error(self, error: Exception) -> None:
        self._is_loading = False
        self._empty.set_text("Handoffs cannot be shown", explain(error))
        self._pages.setCurrentIndex(0)

    def _offer_seats(self) -> None:
        self._menu.clear()
        for seat in sorted(self._seats, key=lambda seat: (seat.role != "lead", -seat.opened_at)):
            entry = action(
                self._menu, agent_name(seat.agent, seat.run_id), partial(self._chart, seat.id)
            )
            entry.setCheckable(True)
            entry.setChecked(seat is self._seats[0])

    def _show_handoff(self, handoff: Handoff) -> None:
        self.chart.choose(handoff)
        self._chart(handoff.seat)

    def _select(self, handoff: Handoff) -> None:
        self.chart.choose(handoff)
        if (position := self.table.rows.position_of(handoff.seq)) is not None:
            self.table.selectRow(position)

    def _open_brief(self, handoff: Handoff) -> None:
        def show(whole: Handoff | None) -> None:
            show_text(self, "Brief", (whole or handoff).event.brief)

        read = api.handoffs.with_brief(handoff.seat, handoff.event.to_session)
        self._context.query(self, "brief", read, show)

    def _show_menu(self, handoff: Handoff, place: QPoint) -> None:
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        action(menu, "Open the brief", partial(self._open_brief, handoff))
        if handoff.run_id:
            show = partial(self._context.open_run, handoff.run_id, "conversation")
            action(menu, "Show the conversation", show)
        menu.popup(place)


def _name(seat: Seat) -> str:
    return literal(first_line(agent_name(seat.agent, seat.run_id), 22))
