"""The entrants' diffs, a file at a time, or their answers."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QButtonGroup, QFrame, QStackedWidget, QWidget

from forkyard import api
from forkyard.api.runs import Snapshot
from forkyard.api.values.runs import Change, Run
from forkyard.system.text import printable
from forkyard.ui.context import Context
from forkyard.ui.diff.viewer import DiffViewer
from forkyard.ui.diff.wording import shown_name
from forkyard.ui.gate.answer import Answer
from forkyard.ui.theme import ui_font
from forkyard.ui.widgets import (
    ElidedLabel,
    button,
    clear,
    column,
    divider,
    icon_button,
    named,
    row,
    scrolling,
    surface,
)
from forkyard.ui.widgets.fields import choice

Changed = tuple[Change | None, list[str]]


def entrant_name(run: Run) -> str:
    return f"{run.author}:{run.model}" if run.model else run.author


class Entrants(QWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self._shown: object = None
        self._columns: list[_Entrant] = []
        self._file = named(choice(), "File")
        self._file.currentIndexChanged.connect(self._show_file)
        self._diffs = button("Diffs", self._turn, flat=True)
        views = QButtonGroup(self)
        for each in (self._diffs, button("Answers", self._turn, flat=True)):
            each.setCheckable(True)
            views.addButton(each)
        self._diffs.setChecked(True)
        back = icon_button("chevron-up", "Previous file", partial(self._step, -1))
        on = icon_button("chevron-down", "Next file", partial(self._step, 1))
        self._files = surface(None, row(self._file, back, on, spacing=2))
        self._file.setMinimumWidth(300)
        self._row = row(spacing=1)
        bar = row(*views.buttons(), self._files, None, spacing=4, margins=(12, 4, 12, 4))
        bar.addStrut(28)
        box = column(bar, divider(), surface("line", self._row), spacing=0)
        box.setStretch(2, 1)
        self.setLayout(box)
        self.setMinimumHeight(280)

    def show_entries(self, entries: Sequence[Snapshot]) -> None:
        shown = [(each.run.id, each.run.tree, each.history.report) for each in entries]
        if shown != self._shown:
            self._shown = shown
            reading = api.review.changed_files([each.run.id for each in entries])
            self._context.query(self, "changes", reading, partial(self._show, entries))

    def _show(self, entries: Sequence[Snapshot], changes: list[Changed]) -> None:
        while len(self._columns) > len(entries):
            self._columns.pop().deleteLater()
        while len(self._columns) < len(entries):
            self._columns.append(_Entrant(self._context))
            self._row.addWidget(self._columns[-1], 1)
        for each, entry, changed in zip(self._columns, entries, changes, strict=True):
            each.show_entry(entry, changed)
        chosen = self._file.currentData()
        with QSignalBlocker(self._file):
            self._file.clear()
            for path in sorted({path for _, paths in changes for path in paths}):
                self._file.addItem(shown_name(path), path)
            self._file.setCurrentIndex(max(self._file.findData(chosen), 0))
        self._show_file()
        self._turn()

    def _step(self, by: int) -> None:
        if self._file.count():
            self._file.setCurrentIndex((self._file.currentIndex() + by) % self._file.count())

    def _show_file(self) -> None:
        for each in self._columns:
            each.show_file(self._file.currentData())

    def _turn(self) -> None:
        self._files.setVisible(self._diffs.isChecked())
        for each in self._columns:
            each.pages.setCurrentIndex(0 if self._diffs.isChecked() else 1)


class _Entrant(QFrame):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self._changed: Changed = None, []
        self._name = ElidedLabel(font=ui_font(bold=True))
        self.viewer = DiffViewer(context, own_toolbar=False)
        self.viewer.toolbar.setParent(self)
        self.viewer.toolbar.hide()
        self._answer = column(margins=12)
        self.pages = QStackedWidget()
        self.pages.addWidget(self.viewer)
        self.pages.addWidget(named(scrolling(self._answer), "Answer"))
        self.setProperty("surface", "canvas")
        self.setLayout(column(row(self._name, margins=(12, 6, 12, 6)), self.pages, spacing=0))

    def show_entry(self, entry: Snapshot, changed: Changed) -> None:
        self._changed = changed
        self._name.setText(printable(entrant_name(entry.run)))
        clear(self._answer)
        self._answer.addWidget(
            Answer(self._context, entry.run.id, entry.history.report or "No answer yet.")
        )
        self._answer.addStretch()

    def show_file(self, path: str | None) -> None:
        change, paths = self._changed
        if change and path in paths:
            self.viewer.show_trees(change.repository, change.old, change.new, only=path)
        else:
            self.viewer.show_message("It does not change this file" if path else "No changes yet")
