"""Goes on, as a run, with a session that the user began in a terminal."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QListWidget, QWidget
from shiboken6 import isValid

from forkyard import api
from forkyard.api.new_run import GO_ON
from forkyard.api.terminal import Candidate
from forkyard.api.values.projects import Project, UntrustedError
from forkyard.api.values.runs import Request, Run
from forkyard.system.text import duration
from forkyard.ui.context import Context
from forkyard.ui.projects.trust import TrustDialog
from forkyard.ui.widgets import Dialog, label
from forkyard.ui.widgets.fields import field, text_box

_WHAT = (
    "A new run goes on with a copy of the session, so your own stays as it is. Copies of your "
    "uncommitted files are part of its change."
)


class AdoptDialog(Dialog):
    def __init__(self, parent: QWidget, context: Context, project: Project) -> None:
        super().__init__(parent, "Adopt a terminal session", "Adopt", width=640)
        self._context, self._project = context, project
        self._found: list[Candidate] = []
        self._sessions, self._prompt = QListWidget(), text_box(3)
        self._sessions.setFixedHeight(170)
        self._sessions.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._prompt.setPlainText(GO_ON)
        self.body.addWidget(label(_WHAT, "muted", wrap=True))
        self.body.addLayout(field("Session", self._sessions))
        self.body.addLayout(field("What to do next", self._prompt))
        self.submit_button.setEnabled(False)
        self._sessions.setFocus()
        context.query(self, "found", api.terminal.adoptable(project), self._list, self.show_error)

    def submit(self) -> None:
        if not self._found:
            return
        context, chosen = self._context, self._found[self._sessions.currentRow()]
        request = Request(self._prompt.toPlainText(), author=chosen.backend)

        def show(run: Run) -> None:
            context.open_run(run.id)

        def failed(error: Exception) -> None:
            if isinstance(error, UntrustedError) and isValid(self):
                self.submit_button.setEnabled(True)
                TrustDialog(self, context, self._project, error, self.submit).open()
            else:
                callbacks["on_error"](error)

        callbacks = self.working(show)
        adopting = api.new_run.adopt(self._project, request, chosen.id)
        self.follow(context.act("Adopting", adopting, callbacks["on_done"], failed))

    def _list(self, found: list[Candidate]) -> None:
        self._found, now = found, self._context.core.now()
        self._sessions.addItems(
            [
                f"{each.backend} · {duration(now - each.modified)} ago · {each.task}"
                for each in found
            ]
        )
        self._sessions.setCurrentRow(0)
        if not found:
            self.show_error(f"No Claude Code or Codex session began in {self._project.path}.")
        self.submit_button.setEnabled(bool(found))
