"""The command palette: every command, and a search over all runs and conversations."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QAction, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QDialog, QLayout, QLineEdit, QWidget

from forkyard import api
from forkyard.api.client import Client
from forkyard.api.values.runs import Run, summary
from forkyard.system.text import first_line, printable
from forkyard.ui.context import Context
from forkyard.ui.theme import ui_font
from forkyard.ui.widgets import (
    Column,
    EmptyState,
    PagedModel,
    Table,
    column,
    divider,
    label,
    surface,
)
from forkyard.ui.widgets.table import ROW_HEIGHT

if TYPE_CHECKING:
    from forkyard.api.search import Found, Hit

RUNS_SHOWN, HITS_SHOWN = 30, 50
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
        self._field = QLineEdit(
            placeholderText="Search runs, conversations and files, or type a command", maxLength=500
        )
        self._field.setAccessibleName("Command or search")
        self._field.setProperty("bare", True)
        self._field.setFont(ui_font(15))
        self._field.textChanged.connect(self._search)
        columns: list[Column[PaletteItem]] = [
            Column("Name", lambda entry: entry.text),
            Column("Hint", lambda entry: entry.hint, 250, right=True, tone=lambda _: "muted"),
        ]
        nothing = EmptyState(
            "Nothing matches", "Try a word that was said, a file's name or a status."
        )
        self._table = Table(PagedModel(context, columns, id), "Results", nothing, header=False)
        self._table.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._table.clicked.connect(self._go)
        self._table.rows.loaded.connect(self._fit)
        self._note = label("", "muted", font=ui_font(12))
        self._note.setContentsMargins(12, 6, 12, 0)
        parts = (column(self._field, margins=8), divider(), self._table, self._note)
        inside = column(*parts, spacing=0)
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
        self._note.hide()
        self._is_searching, self._goes_when_found = bool(words), False
        if words:
            self._context.load(self, "runs", partial(_find, self._context.core, text), self._add)

    def _add(self, both: tuple[list[Run], "Found"]) -> None:
        (runs, found), context = both, self._context
        entries = [PaletteItem(r.title, summary(r), partial(context.open_run, r.id)) for r in runs]
        titles = {(run.id, run.title) for run in runs}
        entries += [
            PaletteItem(printable(hit.text), _where(hit), partial(_open, context, hit))
            for hit in found.hits
            if (hit.run_id, hit.text) not in titles
        ]
        self._note.setText(_shortfall(found))
        self._note.setVisible(bool(self._note.text()))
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


def _find(core: Client, text: str) -> tuple[list[Run], "Found"]:
    runs = core.call(api.runs.search(search=text, limit=RUNS_SHOWN))
    return runs, core.call(api.search.find(text, HITS_SHOWN))


def _where(hit: "Hit") -> str:
    kind = {"": "File · ", "reviewer": "Review · "}.get(hit.role, "")
    return kind + first_line(printable(hit.title), 60)


def _shortfall(found: "Found") -> str:
    if found.unindexed:
        return f"Still indexing: the latest {found.unindexed:,} events were not searched."
    return (
        f"These are the newest {HITS_SHOWN} places. Add a word to narrow it."
        if found.has_more
        else ""
    )


def _open(context: Context, hit: "Hit") -> None:
    from forkyard.ui.conversation.places import open_place

    open_place(context, hit)
