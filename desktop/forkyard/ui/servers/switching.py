"""The project switcher's list of machines. Each machine gets a window of its own."""

from functools import partial

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QLineEdit, QMenu, QWidget

from forkyard.servers.server import saved_names, server_named
from forkyard.system.launcher import start_detached
from forkyard.ui.context import Context
from forkyard.ui.widgets import Dialog, action, label, named

HERE = "This machine"


class Machines(QObject):
    def __init__(self, window: QWidget, context: Context) -> None:
        super().__init__(window)
        self._window, self._context = window, context
        self._saved: list[str] = []

    def refresh(self) -> None:
        """They are in this machine's settings, whichever one the window shows."""

        def keep(names: list[str]) -> None:
            self._saved = names

        self._context.load(self, "saved", saved_names, keep, lambda _: None)

    def fill_menu(self, menu: QMenu) -> None:
        current = self._context.server
        names = dict.fromkeys(["", *self._saved, current])
        menu.addSeparator()
        for name in names if len(names) > 1 else ():
            entry = action(menu, name or HERE, partial(self._open, name))
            entry.setCheckable(True)
            entry.setChecked(name == current)
        action(menu, "Connect to a machine…", self.ask_for_one)

    def ask_for_one(self) -> None:
        ConnectDialog(self._window, self._context).open()

    def _open(self, name: str) -> None:
        context = self._context
        if name != context.server:
            context.act("Opening a window", partial(_open_window, name), context.notify)


class ConnectDialog(Dialog):
    def __init__(self, parent: QWidget, context: Context) -> None:
        super().__init__(parent, "Connect to a machine", "Connect", width=460)
        self._context = context
        self._name = named(QLineEdit(placeholderText="An alias of ssh, or user@host"), "Machine")
        about = (
            "It needs this version of Forkyard, and must take your SSH key. It has its own "
            "projects and sign-ins, and its work goes on while this machine is off."
        )
        self.body.addWidget(label(about, "muted", wrap=True))
        self.body.addWidget(self._name)
        self._name.setFocus()

    def submit(self) -> None:
        context, name = self._context, self._name.text().strip()
        context.act(
            "Opening a window",
            lambda: _open_window(server_named(name).name),
            **self.working(context.notify),
        )


def _open_window(name: str) -> str:
    start_detached(*(["--on", name] if name else []), "window")
    return f"{name or HERE} opens in a window of its own."
