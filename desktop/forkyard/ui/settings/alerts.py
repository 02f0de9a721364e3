"""The Test button of the alerts, which tries what is typed before it is saved."""

from collections.abc import Callable

from PySide6.QtWidgets import QWidget

from forkyard import api
from forkyard.api.alerts import TEST, Tried
from forkyard.settings.toml_text import Values
from forkyard.system.errors import explain
from forkyard.ui.context import Context
from forkyard.ui.widgets import button, column, label, row

ABOUT = (
    "You get an alert when something needs you, is ready to merge, or a goal ends, also with no "
    "window open. To get it on your phone or in a chat, add the address of any service that "
    "Apprise knows, such as ntfy://TOPIC. An alert has no code, log or command."
)


class AlertTest(QWidget):
    def __init__(self, context: Context, read: Callable[[], Values]) -> None:
        super().__init__()
        self._context, self._read = context, read
        self._sent, self._failed = label("", "muted", wrap=True), label("", "bad", wrap=True)
        test = row(button("Test", self._test), None)
        self.setLayout(column(test, self._sent, self._failed, spacing=8))

    def _test(self) -> None:
        if self._context.settings.window.notifications:
            self._context.alerted.emit(TEST)
        self._say(["Sending…"], [])
        trying = api.alerts.try_addresses(self._read().get("alerts", []))
        self._context.query(self, "test", trying, self._show, lambda e: self._say([], [explain(e)]))

    def _show(self, results: list[Tried]) -> None:
        is_on = self._context.settings.window.notifications
        desktop = "The desktop: sent." if is_on else "The desktop: off, on the page Window."
        sent = [str(each) for each in results if not each.problem]
        self._say([desktop, *sent], [str(each) for each in results if each.problem])

    def _say(self, sent: list[str], failed: list[str]) -> None:
        self._sent.setText("\n".join(sent))
        self._failed.setText("\n".join(failed))
