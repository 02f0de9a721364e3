"""All that is known of one fork, its provenance included."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from forkyard import api
from forkyard.api.forks import Facts
from forkyard.api.values.forks import Fork
from forkyard.ui.context import Context
from forkyard.ui.widgets import Dialog, clear, column, grid, label
from forkyard.ui.widgets.note import Note


class DetailsDialog(Dialog):
    def __init__(self, parent: QWidget, context: Context, fork: Fork) -> None:
        super().__init__(parent, fork.name, "Close", width=680)
        self._context, self._fork = context, fork
        self._notes = column(spacing=4)
        self._grid = grid(16, 5)
        self._grid.setColumnStretch(1, 1)
        self.body.addLayout(self._notes)
        self.body.addLayout(self._grid)
        self.body.addStretch(1)
        self.cancel_button.hide()
        self.resize(680, 500)  # Or it would grow off the screen when its rows arrive.
        self._load(measured=False)

    def _load(self, *, measured: bool) -> None:
        """What the ledger knows shows at once; measuring can take long, or fail."""
        reading = api.forks.facts(self._fork, measured)
        self._context.query(self, "facts", reading, partial(self._show, measured), self.show_error)

    def _show(self, measured: bool, found: Facts) -> None:
        listed, facts = found.listed, found.words
        clear(self._notes)
        for text in filter(None, (listed.conflict, *listed.fork.warnings)):
            self._notes.addWidget(Note("warn", text))
        clear(self._grid)
        for number, (name, value) in enumerate(facts.items()):
            self._grid.addWidget(label(name, "muted"), number, 0, Qt.AlignmentFlag.AlignTop)
            self._grid.addWidget(label(value, wrap=True, selectable=True), number, 1)
        if not measured and listed.fork.status == "active":
            self._load(measured=True)
