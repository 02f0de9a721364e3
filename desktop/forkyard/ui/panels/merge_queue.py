"""The Merge queue dock: what waits to be merged, and how far it is."""

from functools import partial

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from forkyard import api
from forkyard.api.values.events import RunEvent
from forkyard.api.values.runs import History, QueueEntry, Run, table
from forkyard.ui.context import Context
from forkyard.ui.conversation.dialogs import show_log
from forkyard.ui.panels.runs.several import merge_all
from forkyard.ui.widgets import Column, EmptyState, PagedModel, Table, button, column, row, surface

Line = tuple[Run, QueueEntry]


class MergeQueuePanel(QWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        columns: list[Column[Line]] = [
            Column("Run", lambda line: line[0].title),
            Column("Progress", _progress, tone=lambda line: "accent" if line[1].step else "muted"),
        ]
        self.rows = PagedModel(context, columns, lambda line: line[0].id)
        empty = EmptyState(
            "Nothing is being merged", "Runs that you merge wait here for their checks."
        )
        self.table = Table(self.rows, "Merge queue", empty)
        self._log, self._remove = button("Log", self._show_log), button("Remove", self._withdraw)
        self._buttons = surface(None, row(self._log, self._remove, None, margins=(10, 4, 10, 6)))
        self.setLayout(column(self.table, self._buttons, spacing=0))
        self.setFocusProxy(self.table)
        self.corner = button("Merge all", partial(merge_all, context), flat=True)
        self.table.opened.connect(lambda line: context.open_run(line[0].id))
        self.rows.loaded.connect(self._show_buttons)
        context.watch(self, (RunEvent,), lambda _: self._load())
        self._buttons.hide()

    def showEvent(self, event: QShowEvent) -> None:
        self._load()

    def _load(self) -> None:
        if self.isVisible():
            self._context.query(self, "queue", api.merges.queue(), self.rows.set_rows)

    def _show_buttons(self) -> None:
        if self.rows.rows and not self.table.current():
            self.table.selectRow(0)
        self._buttons.setVisible(bool(self.rows.rows))

    def _withdraw(self) -> None:
        if line := self.table.current():
            self._context.act("Removing", api.runs.perform(table.WITHDRAW.label, line[0].id))

    def _show_log(self) -> None:
        def show(history: History) -> None:
            if history.merge_checks:
                show_log(self._context, self, str(history.merge_checks[-1].log), live=True)
            else:
                self._context.notify("No check has run for this merge yet.")

        if line := self.table.current():
            self._context.query(self, "log", api.runs.history(line[0].id), show)


def _progress(line: Line) -> str:
    return " · ".join(filter(None, (line[1].state.capitalize(), line[1].step)))
