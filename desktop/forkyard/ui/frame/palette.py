"""The command palette: every command, and a search over all runs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QAction, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QDialog, QLayout, QLineEdit, QWidget

from forkyard import api
from forkyard.api.values.runs import Run, summary
from forkyard.ui.context import Context
from forkyard.ui.theme import ui_font
from forkyard.ui.widgets import Column, EmptyState, PagedModel, Table, column, divider, surface
from forkyard.ui.widgets.table import ROW_HEIGHT

RUNS_SHOWN = 30
WIDTH, ROWS_IN_SIGHT, ROWS_WHEN_EMPTY = 660, 11, 3
_MOVES = (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_PageUp, Qt.Key.Key_PageDown)


@dataclass(frozen=True, eq=False)
class PaletteItem:
    text: str
    hint: str
    run: Callable[[], object]

    @classmethod
    def of(cls, action: QAction) -> "PaletteItem":
        keys = action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
        return cls(action.text().replace("&&", "&"), keys, action.trigger)


class Palette(QDialog):
    def __init__(self, parent: QWidget, context: Context, commands: Sequence[PaletteItem]) -> None:
        super().__init__(parent, Qt.WindowType.Popup)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setAccessibleName("Command palette")
        self._context, self._commands = context, commands
        self._is_searching = self._goes_when_found = False
        self._field = QLineEdit(placeholderText="Search runs, or type a command")
        self._field.setAccessibleName("Command or search")
        self._field.setProperty("bare", True)
        self._field.setFont(ui_font(15))
        self._field.textChanged.connect(self._search)
        columns: list[Column[PaletteItem]] = [
            Column("Name", lambda entry: entry.text),
            Column("Hint", lambda entry: entry.hint, 250, right=True, tone=lambda _: "muted"),
        ]
        nothing = EmptyState("Nothing matches", "Try a word from a run's prompt, or its status.")
        self._table = Table(PagedModel(context, columns, id), "Results", nothing, header=False)
        self._table.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._table.clicked.connect(self._go)
        self._table.rows.loaded.connect(self._fit)
        inside = column(column(self._field, margins=8), divider(), self._table, spacing=0)
        inside.setContentsMargins(0, 0, 0, 6)
        outside = column(surface("popup", inside))
        outside.setSizeConstraint(QLayout.SizeConstraint.SetFixedSize)
        self.setLayout(outside)
        self._table.setFixedWidth(WIDTH)
        self.move(parent.mapToGlobal(QPoint((parent.width() - WIDTH) // 2, 52)))
        self._field.setFocus()
        self._search("")

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in _MOVES:
            self._table.keyPressEvent(event)
            event.accept()
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._go()
        else:
            super().keyPressEvent(event)

    def _search(self, text: str) -> None:
        words = text.casefold().split()
        found = [each for each in self._commands if all(w in each.text.casefold() for w in words)]
        found.sort(key=lambda each: not each.text.casefold().startswith(" ".join(words)))
        self._table.rows.set_rows(found)
        self._table.selectRow(0)
        self._context.drop(self, "runs")
        self._is_searching, self._goes_when_found = bool(words), False
        if words:
            search = api.runs.search(search=text, limit=RUNS_SHOWN)
            self._context.query(self, "runs", search, self._add_runs)

    def _add_runs(self, runs: list[Run]) -> None:
        opening = self._context.open_run
        entries = [PaletteItem(run.title, summary(run), partial(opening, run.id)) for run in runs]
        self._table.rows.set_rows([*self._table.rows.rows, *entries])
        if self._table.current() is None:
            self._table.selectRow(0)
        self._is_searching = False
        if self._goes_when_found:
            self._go()

    def _fit(self) -> None:
        rows = min(len(self._table.rows.rows), ROWS_IN_SIGHT) or ROWS_WHEN_EMPTY
        self._table.setFixedHeight(rows * ROW_HEIGHT)

    def _go(self) -> None:
        # A quick typist presses Enter before the runs are found.
        self._goes_when_found = self._is_searching
        if self.isVisible() and (entry := self._table.current()):
            self.accept()
            entry.run()
