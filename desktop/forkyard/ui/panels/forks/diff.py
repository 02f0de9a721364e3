"""A fork's change as it is now, whether or not a run has frozen it."""

from PySide6.QtCore import QEvent, Qt
from PySide6.QtWidgets import QWidget

from forkyard import api
from forkyard.api.values.forks import Fork
from forkyard.system.errors import explain
from forkyard.system.text import first_line
from forkyard.ui.context import Context
from forkyard.ui.diff.viewer import DiffViewer
from forkyard.ui.widgets import Dialog, button


class DiffDialog(Dialog):
    def __init__(self, parent: QWidget, context: Context, fork: Fork) -> None:
        name = first_line(fork.name, 60)
        when = "" if fork.status == "active" else ", as last frozen"
        super().__init__(parent, f"Changes in “{name}”{when}", "Close", width=720)
        self._context, self._fork = context, fork
        self.viewer = DiffViewer(context)
        self.viewer.when_empty = "No changes", "The fork's files are as they were at its start."
        self.viewer.show_message("Looking at the fork's files…")
        self.body.addWidget(self.viewer)
        self.footer.insertWidget(0, button("Refresh", self._load))
        self.cancel_button.hide()
        self.resize(parent.window().size() * 0.85)
        self.viewer.shown.connect(self.viewer.setFocus, Qt.ConnectionType.SingleShotConnection)
        self._load()

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.ActivationChange and self.isActiveWindow():
            self._load()  # The user may be back from their editor.

    def _load(self) -> None:
        def show(found: tuple[Fork, str]) -> None:
            fork, tree = found
            self.viewer.show_trees(fork.source, fork.base_commit, tree, keep_place=True)

        def fail(error: Exception) -> None:
            self.viewer.show_message("The fork cannot be read", explain(error))

        self._context.query(self, "tree", api.forks.live_tree(self._fork), show, fail)
