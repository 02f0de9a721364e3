"""Shows and hides the Terminal dock. Its panel is loaded on first use."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Qt
from PySide6.QtWidgets import QApplication, QMainWindow, QWidget
from shiboken6 import isValid

from forkyard import api
from forkyard.api.requests import Call
from forkyard.ui.context import Context
from forkyard.ui.frame.centre import Centre
from forkyard.ui.frame.docks import Docks
from forkyard.ui.terminal import opening

if TYPE_CHECKING:
    from forkyard.api.terminal import Place
    from forkyard.ui.terminal.panel import TerminalPanel


class TerminalDock(QObject):
    def __init__(self, context: Context, docks: Docks, centre: Centre) -> None:
        super().__init__(docks)
        self._context, self._docks, self._centre = context, docks, centre
        self._dock = docks.named["Terminal"]
        self._came_from: QWidget | None = None
        context.terminal_requested.connect(self._open)
        context.terminals_emptied.connect(self._hide)

    def toggle(self) -> None:
        """To the selected run's terminal, or from there back to where the keyboard was."""
        run, focus = self._centre.run, QApplication.focusWidget()
        panel = self._docks.terminal.widget
        is_in_app = bool(panel and panel.current and not panel.current.terminal and run)
        if self._dock.is_in_front() and focus and self._dock.isAncestorOf(focus) and not is_in_app:
            self._hide()
        elif opening.HAS_EMULATOR:
            self._show().show_for(run.id if run else None)
        elif run:
            self._context.act("Opening a terminal", api.terminal.of_run(run.id), self._open_outside)
        else:
            self._context.notify("Select a run first.")

    def run_app(self) -> None:
        if (run := self._centre.run) and run.fork_id:
            opening.run_app(self._context, run.fork_id)
        else:
            self._context.notify("Select a run that has a fork first.")

    def count_busy(self) -> int:
        panel = self._docks.terminal.widget
        return sum(tab.is_busy for tab in panel.tabs) if panel else 0

    def _open_outside(self, place: "Place") -> None:
        opening.open_system_terminal(self._context, place.fork)

    def _open(self, kind: opening.Kind, finding: Call["Place"]) -> None:
        self._show().open(kind, finding)

    def _show(self) -> "TerminalPanel":
        if (focus := QApplication.focusWidget()) and not self._dock.isAncestorOf(focus):
            self._came_from = focus
        is_new, shell = self._docks.terminal.widget is None, self._dock.parent()
        self._docks.bring_up("Terminal")
        if is_new and isinstance(shell, QMainWindow):  # A panel's height is too little for it.
            shell.resizeDocks([self._dock], [shell.height() * 2 // 5], Qt.Orientation.Vertical)
        panel = self._docks.terminal.use()
        panel.show()
        return panel

    def _hide(self) -> None:
        self._dock.close()
        if self._came_from and isValid(self._came_from):
            self._came_from.activateWindow()
            self._came_from.setFocus()
