"""Small dialogs that ask the one thing that an action on a run still needs."""

import math
from functools import partial

from PySide6.QtWidgets import QComboBox, QDoubleSpinBox, QWidget

from forkyard.backends.registry import backend_names
from forkyard.runs.commands import actions, table
from forkyard.runs.records import Run
from forkyard.system.errors import Remedy
from forkyard.ui.context import Context
from forkyard.ui.widgets import Dialog, label
from forkyard.ui.widgets.fields import field, padded, text_box
from forkyard.usage.amounts import Cost


class RejectDialog(Dialog):
    def __init__(self, parent: QWidget, context: Context, run: Run) -> None:
        super().__init__(parent, "Reject this change", "Reject")
        self._context, self._run = context, run
        self._reason = text_box(4)
        self.body.addLayout(field("Reason", self._reason))
        self._reason.setFocus()

    def submit(self) -> None:
        ledger, run, reason = self._context.ledger, self._run, self._reason.toPlainText()
        self._context.act(
            "Rejecting", lambda: table.REJECT.perform(ledger, run.id, reason), **self.working()
        )


class SwitchDialog(Dialog):
    def __init__(self, parent: QWidget, context: Context, run: Run) -> None:
        super().__init__(parent, "Switch backend", "Switch", width=440)
        self._context, self._run = context, run
        self._backend = QComboBox()
        self._backend.addItems(
            [name for name in backend_names(context.settings) if name != run.author]
        )
        words = (
            f"Another backend takes over from {run.author} in the same fork, starting from a brief."
        )
        self.body.addWidget(label(words, "muted", wrap=True))
        self.body.addLayout(field("Backend", self._backend))

    def submit(self) -> None:
        ledger, run, backend = self._context.ledger, self._run, self._backend.currentText()
        self._context.act(
            "Switching", lambda: table.SWITCH.perform(ledger, run.id, backend), **self.working()
        )


class BudgetDialog(Dialog):
    def __init__(self, parent: QWidget, context: Context, run: Run) -> None:
        super().__init__(parent, "Resume with a larger budget", "Resume", width=440)
        self._context, self._run = context, run
        self._budget = padded(QDoubleSpinBox(prefix="$", minimum=0.01, maximum=1e6))
        self.body.addWidget(label(run.detail, "muted", wrap=True))
        self.body.addLayout(field("Budget for the whole run", self._budget))
        self.offer(Remedy.RAISE_BUDGET, self._budget.setFocus)
        self.submit_button.setEnabled(False)
        reading = partial(actions.cost_so_far, context.ledger, run)
        context.load(self, "cost", reading, self._suggest, self.show_error)

    def _suggest(self, cost: Cost) -> None:
        self._budget.setValue(math.ceil(2 * (cost.usd or 0)))
        self._budget.selectAll()
        self.submit_button.setEnabled(True)

    def submit(self) -> None:
        ledger, run, budget = self._context.ledger, self._run, self._budget.value()
        self._context.act(
            "Resuming", lambda: table.RESUME.perform(ledger, run.id, budget), **self.working()
        )
