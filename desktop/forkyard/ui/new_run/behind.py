"""Says when a new run would start behind the remote, and offers the remote's tip."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget
from shiboken6 import isValid

from forkyard import api
from forkyard.api.values.forges import Standing
from forkyard.api.values.projects import Project
from forkyard.ui.context import Context
from forkyard.ui.widgets import button, clear, column
from forkyard.ui.widgets.note import Note


class BehindNote(QWidget):
    tip_chosen = Signal(str)

    def __init__(self, context: Context, project: Project) -> None:
        super().__init__()
        self._context, self._project = context, project
        self._branch: str | None = None
        self._applies = False
        self._shown: Standing | None = None
        self._box = column()
        self.setLayout(self._box)
        context.remote_changed.connect(self._read)

    def follow(self, branch: str | None, *, applies: bool) -> None:
        """None is the current branch."""
        self._branch, self._applies = branch, applies
        self._read()

    def _read(self) -> None:
        if not self._applies:
            self._show(None)
            return
        reading = api.forges.standing(self._project, self._branch)
        self._context.query(self, "standing", reading, self._show, lambda _: self._show(None))

    def _show(self, found: Standing | None) -> None:
        self._context.drop(self, "standing")
        found = found if found and found.behind else None
        if found != self._shown:
            self._shown = found
            clear(self._box)
            if found:
                start = button(f"Start from {found.upstream}", lambda: self._take_tip(found))
                self._box.addWidget(Note("info", found.words, start))
        self.setVisible(found is not None)

    def _take_tip(self, found: Standing) -> None:
        def fetched(_: Standing) -> None:
            if isValid(self):
                self.tip_chosen.emit(found.upstream)

        self._context.act("Fetching", api.forges.fetch(self._project, found.branch), fetched)
