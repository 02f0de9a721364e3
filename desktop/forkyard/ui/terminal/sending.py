"""Sends output to a run's author, with the user's own words before it."""

import re

from PySide6.QtGui import QTextCursor
from PySide6.QtWidgets import QLineEdit, QWidget

from forkyard import api
from forkyard.ui.context import Context
from forkyard.ui.widgets import Dialog
from forkyard.ui.widgets.fields import field, text_box

OUTPUT_LIMIT = 20_000  # Characters.


def shortened(output: str) -> str:
    if (over := len(output) - OUTPUT_LIMIT) <= 0:
        return output
    return f"[the first {over:,} characters are left out]\n{output[over:]}"


def quoted(output: str) -> str:
    """In a fence that nothing in it can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", output))])
    return f"{fence}\n{output}\n{fence}"


class SendDialog(Dialog):
    def __init__(
        self, parent: QWidget, context: Context, run_id: str, words: str, output: str
    ) -> None:
        super().__init__(parent, "Send to the author", "Send", width=680)
        self._context, self._run_id = context, run_id
        self._words, self._output = QLineEdit(words), text_box(12, code=True)
        self._output.setPlainText(shortened(output))
        self._output.moveCursor(QTextCursor.MoveOperation.End)
        self.body.addLayout(field("Message", self._words))
        self.body.addLayout(field("Output", self._output))
        self._words.selectAll()
        self._words.setFocus()

    def submit(self) -> None:
        context = self._context
        text = f"{self._words.text()}\n\n{quoted(self._output.toPlainText())}".strip()
        callbacks = self.working(lambda _: context.notify("Sent to the author."))
        context.act("Sending", api.runs.reply(self._run_id, text), **callbacks)
