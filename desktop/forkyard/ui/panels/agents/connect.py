"""The line that connects the user's own terminal agent, for each backend."""

from functools import partial

from PySide6.QtWidgets import QApplication, QLineEdit, QPushButton, QWidget

from forkyard.api.values.agents import LONGEST_WAIT_SECONDS, setup_lines
from forkyard.ui.theme import code_font, ui_font
from forkyard.ui.widgets import Dialog, button, label, row

INTRODUCTION = (
    "An agent in your own terminal can show here, ask you questions and wait for your messages. "
    "Run its line once in a terminal: Forkyard never edits an agent's settings. "
    "The last word is the name that it shows under."
)
CODEX_NOTE = (
    "Codex gives up on a tool after a minute. To let it wait for you, also put "
    f"tool_timeout_sec = {LONGEST_WAIT_SECONDS} under [mcp_servers.forkyard] in its config.toml."
)


class ConnectDialog(Dialog):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, "Connect your own agent", "Done", width=720)
        self.cancel_button.hide()
        self.body.addWidget(label(INTRODUCTION, "muted", wrap=True))
        for backend, line in setup_lines().items():
            name = label(backend)
            name.setFixedWidth(70)
            field = QLineEdit(line, readOnly=True)
            field.setFont(code_font())
            field.setCursorPosition(0)
            field.setAccessibleName(f"Line for {backend}")
            copy = button("Copy")
            copy.setFixedWidth(72)
            copy.setAccessibleName(f"Copy the line for {backend}")
            copy.clicked.connect(partial(_copy, line, copy))
            self.body.addLayout(row(name, field, copy))
        self.body.addWidget(label(CODEX_NOTE, "muted", font=ui_font(12), wrap=True))


def _copy(line: str, pressed: QPushButton, _checked: bool = False) -> None:
    QApplication.clipboard().setText(line)
    pressed.setText("Copied")
