"""A fork's running app: its dev command, its address and its log."""

import time
from functools import partial

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QLineEdit, QWidget
from shiboken6 import isValid

from forkyard import api
from forkyard.api.forks import Server
from forkyard.api.terminal import Place
from forkyard.api.values.events import DevServerChanged, PortChanged
from forkyard.api.values.projects import UntrustedError
from forkyard.system.errors import explain
from forkyard.system.text import first_line
from forkyard.ui.background.activity import StoppedError
from forkyard.ui.context import Context
from forkyard.ui.gate.log_view import LogView
from forkyard.ui.projects.trust import TrustDialog
from forkyard.ui.terminal.sending import SendDialog
from forkyard.ui.theme import code_font
from forkyard.ui.widgets import (
    ElidedLabel,
    button,
    column,
    divider,
    label,
    literal,
    named,
    row,
    set_style,
    set_tooltip,
)

_SLOW_SECONDS = 10
_PROPOSED = "This is a guess. Edit it if need be: Run keeps it for this project."
_NONE = "Type the command that serves this project on the port in FORKYARD_PORT."
_SILENT = "Nothing answers yet. The command must listen on the port in FORKYARD_PORT."


class AppPage(QWidget):
    """Closing it, or the whole window, leaves the command running."""

    def __init__(self, context: Context, place: Place) -> None:
        super().__init__()
        self._context, self._place = context, place
        self._server: Server | None = None
        self._is_wanted = True  # To be started once it is read, if it has a command.
        self._is_busy = self._is_probing = False
        self._waiting_since: float | None = None  # Until the port answers.
        self._problem = ""
        self._state, self._hint = label(), ElidedLabel("", "muted")
        self._command = named(QLineEdit(), "Dev command")
        self._command.setFont(code_font())
        self._command.returnPressed.connect(self._start)
        self._address = button("", self._browse, link=True)
        self._send = button("Send errors to author", self._send_errors)
        self._toggle = button("Run", self._start_or_stop)
        self.log = LogView(context)
        line = row(self._state, self._command, self._address, self._send, self._toggle, spacing=10)
        top = column(line, self._hint, spacing=4, margins=(16, 6, 8, 6))
        self.setLayout(box := column(top, divider(), self.log, spacing=0))
        box.setStretch(2, 1)
        self.setFocusProxy(self._command)
        for each in (self._address, self._send, self._hint):
            each.hide()
        context.watch(self, (DevServerChanged, PortChanged), lambda _: self._load())
        context.ticked.connect(self._tick)  # A worker that is killed says nothing.
        self._load()

    def run(self) -> None:
        self._is_wanted = True
        self._load()

    def _tick(self) -> None:
        if self.isVisible() or self._waiting_since is not None:
            self._load()

    def _load(self) -> None:
        reading = api.forks.dev_server(self._place.fork)
        self._context.query(self, "server", reading, self._show, self._show_problem)

    def _show(self, server: Server) -> None:
        before, self._server = self._server, server
        if not before or before.command != server.command:
            self._command.setText(server.command or "")
            if not server.command:
                proposing = api.forks.propose_dev_command(self._place.fork)
                self._context.query(self, "proposal", proposing, self._propose)
        if not before:
            self.log.show_file(server.log, live=True)
            self.log.link_to_files(self._place.fork.run_id)
        if self._is_wanted and server.command and not self._is_busy:
            self._start()
        self._is_wanted = False
        if self._waiting_since is not None and not self._is_busy:
            if not server.is_running:
                self._waiting_since = None
            elif not self._is_probing:
                self._is_probing, asking = True, api.forks.app_answers(self._place.fork)
                self._context.query(self, "port", asking, self._open_if, self._open_if)
        self._show_state()

    def _propose(self, command: str | None) -> None:
        if not self._command.text():
            self._command.setText(command or "")
        self._show_state()

    def _open_if(self, answers: object) -> None:
        self._is_probing = False
        if answers is True and self._waiting_since is not None:
            self._waiting_since = None
            self._browse()
            self._show_state()

    def _show_state(self) -> None:
        if not (server := self._server):
            return
        is_running, since = server.is_running, self._waiting_since
        is_up = is_running and since is None
        self._state.setText("Running" if is_up else "Stopped" if since is None else "Starting")
        set_style(self._state, tone="good" if is_up else "text")
        self._command.setReadOnly(is_running or self._is_busy)
        self._address.setText(literal(server.address))
        self._address.setVisible(is_running)
        self._send.setVisible(bool(self._place.author_of and server.command))
        self._toggle.setText("Stop" if is_running else "Run")
        self._toggle.setEnabled(not self._is_busy)
        hint = ""
        if is_running and since is not None and time.monotonic() - since > _SLOW_SECONDS:
            hint = _SILENT
        elif not server.command and not self._is_busy:
            hint = _PROPOSED if self._command.text() and not self._command.isModified() else _NONE
        self._show_hint(hint)

    def _show_hint(self, hint: str) -> None:
        self._hint.setText(first_line(self._problem, 300) or hint)
        self._hint.setVisible(bool(self._hint.text()))
        set_style(self._hint, tone="bad" if self._problem else "muted")
        set_tooltip(self._hint, self._problem)

    def _show_problem(self, error: Exception) -> None:
        self._problem, self._waiting_since = explain(error), None
        self._show_hint("")

    def _start_or_stop(self) -> None:
        if self._server and self._server.is_running:
            self._is_busy, self._waiting_since = True, None
            stopping = api.forks.stop_dev_server(self._place.fork)
            self._context.act("Stopping the app", stopping, self._end_action, self._end_action)
            self._show_state()
        else:
            self._start()

    def _start(self) -> None:
        if self._is_busy or not (server := self._server):
            return
        self._problem, self._waiting_since = "", time.monotonic()
        if not server.is_running:
            is_new = self._command.isModified() or not server.command
            typed = self._command.text() if is_new else None
            starting = api.forks.start_dev_server(self._place.fork, typed)
            self._is_busy = True
            self._context.act("Starting the app", starting, self._end_action, self._end_action)
        self._show_state()

    def _end_action(self, result: object) -> None:
        if not isValid(self):
            if isinstance(result, Exception):
                self._context.report(result)
            return
        self._is_busy = False
        if isinstance(result, UntrustedError) and self._server:
            TrustDialog(self, self._context, self._server.project, result, self._start).open()
        elif isinstance(result, Exception) and not isinstance(result, StoppedError):
            self._show_problem(result)
        elif self._waiting_since is not None:
            self._waiting_since = time.monotonic()  # The set-up's time does not count.
        self._load()

    def _browse(self) -> None:
        def show(address: str) -> None:
            if not QDesktopServices.openUrl(QUrl(address)):
                context.show_error(f"No browser offered to open {address}.")

        if self._server:
            context = self._context
            context.act(
                "Opening the app", partial(context.core.reachable, self._server.address), show
            )

    def _send_errors(self) -> None:
        reading = api.forks.dev_errors(self._place.fork)
        self._context.query(self, "errors", reading, self._offer_to_send)

    def _offer_to_send(self, output: str) -> None:
        if output and self._server and (run_id := self._place.author_of):
            words = f"The app printed this under `{self._server.command}`. Fix its errors."
            SendDialog(self, self._context, run_id, words, output).open()
        else:
            self._context.notify("The app has printed nothing.")
