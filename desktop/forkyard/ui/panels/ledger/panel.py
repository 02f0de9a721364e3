"""The dock: events newest first, a page at a time."""

import json
import time
from pathlib import Path

from PySide6.QtCore import QModelIndex, QPoint, Qt
from PySide6.QtGui import QIcon, QShowEvent
from PySide6.QtWidgets import QApplication, QFileDialog, QMenu, QPlainTextEdit, QWidget

from forkyard import api
from forkyard.api.events import Choice, Told
from forkyard.api.requests import Call, Progress
from forkyard.api.values.events import Envelope, Event, ExportedEvent, json_line
from forkyard.servers.transfers import download
from forkyard.system.text import plural
from forkyard.ui.context import Context
from forkyard.ui.panels.ledger.filters import Filters
from forkyard.ui.theme import code_font, colours, icon
from forkyard.ui.widgets import (
    Column,
    Dialog,
    EmptyState,
    Page,
    PagedModel,
    Table,
    action,
    button,
    column,
    label,
    row,
)

SHOWN_LENGTH = 100_000
_NOTHING_YET = ("No events yet", "All that you and your agents do is recorded here. Start a run.")
_NO_MATCH = ("No events match", "Choose another kind, agent or run.")
_NEW_OPTIONS = ("run.created", "agent.session_started")


def _time(entry: ExportedEvent) -> str:
    if entry.at is None:
        return "–"
    then = time.localtime(entry.at)
    return time.strftime("%H:%M:%S" if then[:3] == time.localtime()[:3] else "%d %b %H:%M", then)


def _flag(told: Told) -> QIcon | None:
    return icon("triangle-alert", colours().bad) if told.event.problem else None


def _is_link(told: Told) -> bool:
    return bool(told.about.run_id or told.about.goal_id)


_ABOUT = 2
_COLUMNS: list[Column[Told]] = [
    Column(
        "Time",
        lambda told: _time(told.event),
        104,
        tone=lambda _: "muted",
        tip=lambda told: f"Event {told.event.seq:,}, {told.event.kind}",
    ),
    Column(
        "What happened",
        lambda told: told.sentence,
        tone=lambda told: "bad" if told.event.problem else "text",
        icon=_flag,
    ),
    Column(
        "About",
        lambda told: told.about.title,
        190,
        tone=lambda told: "accent" if _is_link(told) else "muted",
    ),
]


class LedgerPanel(QWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self._filters = Filters(context)
        self._events = PagedModel(context, _COLUMNS, lambda told: told.event.seq)
        self._empty = EmptyState(*_NOTHING_YET)
        self._table = Table(self._events, "Events", self._empty)
        self._table.verticalHeader().setDefaultSectionSize(24)
        self._newer = button("Show new events", self._table.scrollToTop, link=True)
        bar = row(self._filters, None, self._newer, margins=(6, 4, 8, 0))
        self._table.hides_what_does_not_fit = True
        self.setLayout(column(bar, self._table, spacing=0))
        self._newer.hide()
        self.corner = button("Export…", self._choose_file, flat=True)
        context.add_command(action(self, "Export the Ledger…", self._choose_file))
        self._filters.changed.connect(self._start_again)
        self._table.verticalScrollBar().valueChanged.connect(self._scrolled)
        self._table.opened.connect(lambda told: self._inspect(told.event))
        self._table.clicked.connect(self._follow_link)
        self._table.menu_requested.connect(self._open_menu)
        context.watch(self, (Event,), self._follow)

    def showEvent(self, event: QShowEvent) -> None:
        self._filters.load_options()
        self._start_again()

    def _follow(self, batch: list[Envelope]) -> None:
        if not self.isVisible():
            return
        kinds = {event.kind for event in batch}
        if any(kind in _NEW_OPTIONS or not self._filters.knows(kind) for kind in kinds):
            self._filters.load_options()
        # Rows hold still while the user reads further down.
        if self._table.verticalScrollBar().value():
            self._newer.show()
        else:
            self._start_again()

    def _scrolled(self, position: int) -> None:
        if position == 0 and self._newer.isVisible():
            self._start_again()

    def _start_again(self) -> None:
        choice = self._filters.choice()

        def fetch(page: Page[Told]) -> Call[list[Told]]:
            return api.events.told(choice, page.after.event.seq if page.after else None, page.limit)

        self._newer.hide()
        self._table.scrollToTop()
        self._empty.set_text(*(_NOTHING_YET if choice == Choice() else _NO_MATCH))
        self._events.set_fetch(fetch)

    def _follow_link(self, index: QModelIndex) -> None:
        if index.column() == _ABOUT:
            self._open_subject(self._events.rows[index.row()])

    def _open_subject(self, told: Told) -> None:
        if told.about.run_id:
            self._context.open_run(told.about.run_id)
        elif told.about.goal_id:
            self._context.open_goal(told.about.goal_id)

    def _open_menu(self, told: Told, place: QPoint) -> None:
        menu, entry, run_id = QMenu(self), told.event, told.about.run_id
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        action(menu, "Show Event…", lambda: self._inspect(entry))
        action(menu, "Copy as JSON", lambda: QApplication.clipboard().setText(json_line(entry)))
        menu.addSeparator()
        action(menu, "Only This Kind", lambda: self._filters.kind.choose(entry.kind))
        if entry.kind.startswith("agent."):
            action(menu, "Only This Agent", lambda: self._filters.agent.choose(entry.subject))
        if run_id:
            action(
                menu, "Only This Run", lambda: self._filters.run.choose(run_id, told.about.title)
            )
        if _is_link(told):
            action(menu, "Open Run" if run_id else "Open Goal", lambda: self._open_subject(told))
        menu.popup(place)

    def _inspect(self, entry: ExportedEvent) -> None:
        text = json.dumps(entry.as_json(), indent=2, ensure_ascii=False)
        dialog = Dialog(self, f"Event {entry.seq:,}", "Done", width=640)
        dialog.cancel_button.hide()
        if entry.problem:
            dialog.body.addWidget(label(entry.problem, "bad", wrap=True))
        view = QPlainTextEdit(text[:SHOWN_LENGTH], readOnly=True, tabChangesFocus=True)
        view.setAccessibleName("Event")
        view.setFont(code_font())
        view.setMinimumHeight(320)
        dialog.body.addWidget(view)
        if len(text) > SHOWN_LENGTH:
            dialog.body.addWidget(label("This is its start. Copy as JSON gives all.", "muted"))
        dialog.open()

    def _choose_file(self) -> None:
        dialog = QFileDialog(self, "Export the ledger", "", "JSON Lines (*.jsonl)")
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.selectFile(str(Path.home() / "forkyard-ledger.jsonl"))
        dialog.fileSelected.connect(self._export)
        dialog.open()

    def _export(self, file: str) -> None:
        context, choice = self._context, self._filters.choice()
        core = context.core

        def export(progress: Progress) -> int:
            place = core.call(api.transfers.place_for("ledger")) if context.server else Path(file)
            count = core.call(api.events.export_apart(choice, place), progress)
            if context.server:
                download(core, place, Path(file), progress)
            return count

        context.act_in_steps(
            "Exporting the ledger",
            export,
            lambda count: context.notify(f"Exported {plural(count, 'event')} to {file}."),
        )
