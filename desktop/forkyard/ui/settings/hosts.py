"""The Test connection button of a host, which tries what is typed before it is saved."""

from collections.abc import Callable

from PySide6.QtWidgets import QWidget

from forkyard import api
from forkyard.settings.toml_text import Values
from forkyard.system.errors import BadInputError, explain
from forkyard.system.text import printable
from forkyard.ui.context import Context
from forkyard.ui.theme import Tone
from forkyard.ui.widgets import button, label, row, set_style


class ConnectionTest(QWidget):
    def __init__(self, context: Context, read: Callable[[], tuple[str, Values]]) -> None:
        super().__init__()
        self._context, self._read = context, read
        self._result = label(wrap=True, selectable=True)
        line = row(button("Test connection", self._test), self._result, spacing=12)
        line.setStretch(1, 1)
        self.setLayout(line)

    def _test(self) -> None:
        try:
            name, values = self._read()
        except BadInputError as error:
            self._say(str(error), "bad")
            return
        self._say("Connecting…", "muted")
        self._context.query(
            self,
            "test",
            api.settings.try_host(name or "this host", values),
            lambda found: self._say(found, "good"),
            lambda error: self._say(explain(error), "bad"),
        )

    def _say(self, text: str, tone: Tone) -> None:
        self._result.setText(printable(text))
        set_style(self._result, tone=tone)
