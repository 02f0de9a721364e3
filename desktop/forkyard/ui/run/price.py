"""Asks for the price without which a budget cannot hold, then resumes."""

from PySide6.QtCore import QRegularExpression
from PySide6.QtGui import QRegularExpressionValidator
from PySide6.QtWidgets import QLineEdit, QWidget

from forkyard import api
from forkyard.api.requests import Call
from forkyard.api.settings import USER, Changes
from forkyard.api.values.projects import price_asked_in
from forkyard.ui.context import Context
from forkyard.ui.widgets import Dialog, label
from forkyard.ui.widgets.fields import field

_DOLLARS = r"[0-9]{1,5}([.,][0-9]{1,6})?"


def missing_price(context: Context, why: str) -> str | None:
    """The name whose price a stopped run asks for, unless it has been given since."""
    name = price_asked_in(why)
    return name if name and name.lower() not in map(str.lower, context.settings.prices) else None


class PriceDialog(Dialog):
    def __init__(
        self, parent: QWidget, context: Context, name: str, why: str, resuming: Call[object]
    ) -> None:
        super().__init__(parent, "Give a price", "Save and resume", width=440)
        self._context, self._name, self._resuming = context, name, resuming
        words = f"{why.partition('. ')[0]}. With a price of 0, {name} is left out of budgets."
        self.body.addWidget(label(words, "muted", wrap=True))
        self._rates = {key: QLineEdit() for key in ("input", "output")}
        for key, rate in self._rates.items():
            rate.setValidator(QRegularExpressionValidator(QRegularExpression(_DOLLARS), rate))
            rate.textChanged.connect(self._check)
            self.body.addLayout(field(f"Dollars for a million {key} tokens", rate))
        self._rates["input"].setFocus()
        self._check()

    def _check(self) -> None:
        self.submit_button.setEnabled(all(r.hasAcceptableInput() for r in self._rates.values()))

    def submit(self) -> None:
        context, callbacks = self._context, self.working()
        price = {key: float(rate.text().replace(",", ".")) for key, rate in self._rates.items()}
        changes: Changes = {("prices", self._name): price}

        def resume(_: object) -> None:
            context.reload_settings()
            context.act("Resuming", self._resuming, **callbacks)

        saving = api.settings.edit(None, {USER: changes})
        context.act("Saving the price", saving, resume, on_error=callbacks["on_error"])
