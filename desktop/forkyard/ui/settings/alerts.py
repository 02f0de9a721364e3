"""The Test button of the alerts, which tries what is typed before it is saved."""

from collections.abc import Callable

from PySide6.QtWidgets import QWidget

from forkyard import api
from forkyard.api.alerts import TEST, Tried
from forkyard.settings.toml_text import Values
from forkyard.system.errors import explain
from forkyard.ui.context import Context
from forkyard.ui.theme import Tone
from forkyard.ui.widgets import button, column, label, row, set_style

ABOUT = (
    "You get an alert when something needs you, is ready to merge, or a goal ends, also with no "
    "window open. To get it on your phone or in a chat, add the address of any service that "
    "Apprise knows, such as ntfy://TOPIC. An alert has no code, log or command."
)


class AlertTest(QWidget):
    def __init__(self, context: Context, read: Callable[[], Values]) -> None:
        super().__init__()
        self._context, self._read = context, read
        self._result = label(wrap=True, selectable=True)
        self.setLayout(column(row(button("Test", self._test), None), self._result, spacing=8))

    def _test(self) -> None:
        if self._context.settings.window.notifications:
            self._context.alerted.emit(TEST)
        self._say("Sending…", "muted")
        trying = api.alerts.try_addresses(self._read().get("alerts", []))
        self._context.query(
            self, "test", trying, self._show, lambda e: self._say(explain(e), "bad")
        )

    def _show(self, results: list[Tried]) -> None:
        is_on = self._context.settings.window.notifications
        desktop = "The desktop: sent." if is_on else "The desktop: off, on the page Window."
        tone: Tone = "bad" if any(each.problem for each in results) else "good"
        self._say("\n".join([desktop, *map(str, results)]), tone)

    def _say(self, text: str, tone: Tone) -> None:
        self._result.setText(text)
        set_style(self._result, tone=tone)
