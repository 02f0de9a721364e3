"""Says, before the window closes, that the work goes on without it."""

from PySide6.QtWidgets import QCheckBox

from forkyard.api.overview import Facts
from forkyard.system.text import plural
from forkyard.ui.boot.shell import Shell
from forkyard.ui.context import Context
from forkyard.ui.widgets import Dialog, label

QUIET = "close-quietly"


class ClosingDialog(Dialog):
    def __init__(self, shell: Shell, context: Context, facts: Facts, busy_terminals: int) -> None:
        title = "A terminal is in use" if busy_terminals else "The work continues"
        super().__init__(shell, title, "Close window", width=460)
        self._saved = shell.saved
        parts = []
        if busy_terminals:
            parts.append(f"The programs in {plural(busy_terminals, 'terminal')} will be ended.")
        if facts.active:
            parts.append(
                f"Closing the window stops no run: {plural(facts.active, 'run')} will go on. "
                "Open Forkyard again to follow the work, or to answer an agent."
            )
        for activity in context.activities:
            fate = "will be cancelled" if activity.cancellable else "will finish first"
            fate = f"may not reach {context.server}" if context.core.problem else fate
            parts.append(f"“{activity.label}” is under way, and {fate}.")
        self.body.addWidget(label("\n\n".join(parts), wrap=True))
        self._quiet = QCheckBox("Do not tell me again that runs go on")
        self.body.addWidget(self._quiet)
        self._quiet.setVisible(bool(facts.active))
        self.cancel_button.setText("Keep it open")
        self.submit_button.setFocus()

    def submit(self) -> None:
        if self._quiet.isChecked():
            self._saved.set(QUIET, True)
        self.accept()
