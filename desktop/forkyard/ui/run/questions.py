"""Small dialogs that ask the one thing that an action on a run still needs."""

import math

from PySide6.QtWidgets import QCheckBox, QComboBox, QDoubleSpinBox, QWidget

from forkyard import api
from forkyard.api.values.projects import backend_names
from forkyard.api.values.runs import Run
from forkyard.api.values.usage import Cost
from forkyard.system.errors import Remedy
from forkyard.ui.context import Context
from forkyard.ui.widgets import Dialog, label
from forkyard.ui.widgets.fields import field, keep_typed, padded, text_box


class RejectDialog(Dialog):
    def __init__(self, parent: QWidget, context: Context, run: Run) -> None:
        super().__init__(parent, "Reject this change", "Reject")
        self._context, self._run = context, run
        self._reason = text_box(4)
        self.body.addLayout(field("Reason", self._reason))
        self._reason.setFocus()
        keep_typed(context.saved, self._reason, "rejection", run.id, run.tree)

    def submit(self) -> None:
        rejecting = api.runs.reject(self._run.id, self._reason.toPlainText())
        self._context.act("Rejecting", rejecting, **self.working())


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
        self._as_fallback = QCheckBox("From now on, do this by itself whenever a limit is reached")
        self.body.addWidget(self._as_fallback)
        self._as_fallback.setVisible(bool(run.limited_backend) and not context.settings.fallback)

    def submit(self) -> None:
        as_fallback, context = self._as_fallback.isChecked(), self._context
        backend = self._backend.currentText()

        def switched(_: object) -> None:
            if as_fallback:
                context.save_setting(("fallback",), [backend])

        context.act("Switching", api.runs.switch(self._run.id, backend), **self.working(switched))


class BudgetDialog(Dialog):
    def __init__(self, parent: QWidget, context: Context, run: Run) -> None:
        super().__init__(parent, "Resume with a larger budget", "Resume", width=440)
        self._context, self._run = context, run
        self._budget = padded(QDoubleSpinBox(prefix="$", minimum=0.01, maximum=1e6))
        self.body.addWidget(label(run.detail, "muted", wrap=True))
        self.body.addLayout(field("Budget for the whole run", self._budget))
        self.offer(Remedy.RAISE_BUDGET, self._budget.setFocus)
        self.submit_button.setEnabled(False)
        context.query(self, "cost", api.runs.cost(run), self._suggest, self.show_error)

    def _suggest(self, cost: Cost) -> None:
        self._budget.setValue(math.ceil(2 * (cost.usd or 0)))
        self._budget.selectAll()
        self.submit_button.setEnabled(True)

    def submit(self) -> None:
        resuming = api.runs.resume(self._run.id, self._budget.value())
        self._context.act("Resuming", resuming, **self.working())
