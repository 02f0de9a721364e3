"""Run and Stop for the project's dev command in a fork, with its address and log."""

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QWidget
from shiboken6 import isValid

from forkyard import api
from forkyard.api.forks import Server
from forkyard.api.values.events import DevServerChanged, PortChanged
from forkyard.api.values.forks import Fork
from forkyard.api.values.projects import UntrustedError
from forkyard.system.text import first_line
from forkyard.ui.context import Context
from forkyard.ui.gate.log_view import LogView
from forkyard.ui.projects.trust import TrustDialog
from forkyard.ui.theme import code_font
from forkyard.ui.widgets import Dialog, ElidedLabel, button, label, literal, row, set_style


class DevServerDialog(Dialog):
    """Closing it, or the whole window, leaves the command running."""

    def __init__(self, parent: QWidget, context: Context, fork: Fork) -> None:
        title = f"Dev command in “{first_line(fork.name, 60)}”"
        super().__init__(parent, title, "Run", width=720)
        self._context, self._fork = context, fork
        self._server: Server | None = None
        self._is_busy = False
        self._state, self._command = label(), ElidedLabel("", "muted", font=code_font())
        self._address = button("", self._browse, link=True)
        self.log = LogView(context)
        self.log.setMinimumHeight(280)
        line = row(self._state, self._command, self._address, spacing=12)
        line.setStretch(1, 1)
        self.body.addLayout(line)
        self.body.addWidget(self.log, 1)
        self.cancel_button.setText("Close")
        self.submit_button.setEnabled(False)
        context.watch(self, (DevServerChanged, PortChanged), lambda _: self._load())
        context.ticked.connect(self._load)  # A keeper that is killed says nothing.
        self._load()

    def submit(self) -> None:
        def ended(_: object = None) -> None:
            if isValid(self):
                self._is_busy = False
                self.follow(None)
                self._load()

        def failed(error: Exception) -> None:
            ended()
            if isinstance(error, UntrustedError) and isValid(self) and self._server:
                TrustDialog(self, self._context, self._server.project, error, self.submit).open()
            else:
                self.show_error(error)

        context, fork = self._context, self._fork
        self._is_busy = True
        self.error.hide()
        self.submit_button.setEnabled(False)
        if self._server and self._server.is_running:
            stopping = api.forks.stop_dev_server(fork)
            self.follow(context.act("Stopping the dev command", stopping, ended, failed))
        else:
            starting = api.forks.start_dev_server(fork)
            self.follow(context.act("Starting the dev command", starting, ended, failed))

    def _load(self) -> None:
        reading = api.forks.dev_server(self._fork)
        self._context.query(self, "server", reading, self._show, self.show_error)

    def _show(self, server: Server) -> None:
        self.submit_button.setEnabled(not self._is_busy)
        if server == self._server:
            return
        self._server, is_running = server, server.is_running
        self._state.setText("Running" if is_running else "Stopped")
        set_style(self._state, tone="good" if is_running else "text")
        self._command.setText(server.command or "No dev command is set for this project.")
        self._address.setText(literal(server.address))
        self._address.setEnabled(is_running)
        self.submit_button.setText("Stop" if is_running else "Run")
        self.log.show_file(server.log, live=True)

    def _browse(self) -> None:
        if self._server and not QDesktopServices.openUrl(QUrl(self._server.address)):
            self.show_error(f"No browser offered to open {self._server.address}.")
