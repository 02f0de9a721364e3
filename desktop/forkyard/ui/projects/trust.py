"""Asks before commands from a repository's own settings file may run."""

from collections.abc import Callable

from PySide6.QtWidgets import QWidget

from forkyard import api
from forkyard.api.values.agents import revealed
from forkyard.api.values.projects import Project, UntrustedError
from forkyard.ui.context import Context
from forkyard.ui.widgets import Dialog, label
from forkyard.ui.widgets.fields import field, text_box


class TrustDialog(Dialog):
    def __init__(
        self,
        parent: QWidget,
        context: Context,
        project: Project,
        untrusted: UntrustedError,
        then: Callable[[], object],
    ) -> None:
        super().__init__(
            parent, f"Trust the commands of {project.name}?", "Trust and go on", width=600
        )
        self._context, self._project, self._then = context, project, then
        self._commands = untrusted.commands
        words = (
            f"{untrusted.file} came with the repository. These commands would run on your machine, "
            "with your rights. You are asked again whenever they change."
        )
        listed = text_box(8, code=True)
        listed.setReadOnly(True)
        listed.setPlainText("\n".join(map(revealed, untrusted.commands)))
        self.body.addWidget(label(words, wrap=True))
        self.body.addLayout(field("Commands", listed))
        # The keys that started the run must not also answer this.
        self.shortcut.setEnabled(False)
        self.submit_button.setDefault(False)
        self.cancel_button.setFocus()

    def submit(self) -> None:
        trusting = api.projects.trust(self._project, self._commands)
        then = self._then
        self._context.act("Trusting", trusting, **self.working(lambda _: then()))
