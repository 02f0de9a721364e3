"""The Terminal dock's tabs."""

from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QStackedWidget, QTabBar, QWidget

from forkyard import api
from forkyard.api.requests import Call
from forkyard.api.terminal import Place
from forkyard.diffs.files.places import Names
from forkyard.system.text import first_line
from forkyard.ui.context import Context
from forkyard.ui.diff.jumps import open_file
from forkyard.ui.files.links import names_of
from forkyard.ui.terminal.app_page import AppPage
from forkyard.ui.terminal.command import terminal_command
from forkyard.ui.terminal.opening import HAS_EMULATOR, Kind, open_system_terminal
from forkyard.ui.terminal.sending import SendDialog
from forkyard.ui.widgets import (
    EmptyState,
    button,
    column,
    confirm,
    icon_button,
    literal,
    named,
    row,
    set_tooltip,
    tooltip,
)
from forkyard.ui.widgets.labels import badge

if TYPE_CHECKING:
    from forkyard.ui.terminal.view import TerminalView


@dataclass(eq=False)
class Tab:
    kind: Kind
    place: Place
    page: QWidget
    terminal: "TerminalView | None" = None

    @property
    def is_live(self) -> bool:
        return not (self.terminal and self.terminal.has_ended)

    @property
    def is_busy(self) -> bool:
        """Whether an agent's program or an editor would be ended with it."""
        if not (self.terminal and self.is_live):
            return False
        return self.kind == Kind.TAKE_OVER or self.terminal.emulator.is_full_screen


class TerminalPanel(QWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self.tabs: list[Tab] = []
        self._context = context
        self._bar = named(QTabBar(expanding=False), "Terminals")
        self._bar.setElideMode(Qt.TextElideMode.ElideRight)
        self._bar.currentChanged.connect(self._show_current)
        self._where = badge("")
        self._send = button("Send to author", self._send_selection, link=True)
        new = icon_button("plus", "New terminal", self.open_new)
        self.corner = QWidget()
        self.corner.setLayout(row(self._send, self._where, self._bar, new))
        self._empty = EmptyState(
            "No terminal is open",
            "A terminal opens in the selected run’s fork.",
            button("Open a terminal", self.open_new),
        )
        self._pages = QStackedWidget()
        self._pages.addWidget(self._empty)
        self.setLayout(column(self._pages))
        context.run_selected.connect(self._follow_run)
        self._show_current()

    @property
    def current(self) -> Tab | None:
        return self.tabs[self._bar.currentIndex()] if self.tabs else None

    def show_for(self, run_id: str | None) -> None:
        """The run's own terminal, which is opened if it has none."""
        if own := self._terminal_of(run_id):
            self._choose(own)
        elif run_id:
            self.open(Kind.SHELL, api.terminal.of_run(run_id))
        else:
            self.setFocus()

    def open_new(self) -> None:
        """In the selected run's fork, or else beside the tab in front."""
        if (run_id := self._context.selected_run) and not self._context.is_goal_selected:
            self.open(Kind.SHELL, api.terminal.of_run(run_id))
        elif tab := self.current:
            self.open(Kind.SHELL, api.terminal.of_fork(tab.place.fork.id))
        else:
            self._context.notify("Select a run first.")

    def open(self, kind: Kind, finding: Call[Place]) -> None:
        def load_emulator(place: Place) -> Place:
            if HAS_EMULATOR and kind != Kind.APP:  # Here, as it takes too long for the UI thread.
                import_module("forkyard.ui.terminal.emulator")
            return place

        self._context.query(self, kind, finding.then(load_emulator), partial(self._open, kind))

    def _open(self, kind: Kind, place: Place) -> None:
        if kind == Kind.APP:
            self._open_app(place)
        elif HAS_EMULATOR:
            self._open_terminal(kind, place)
        else:
            open_system_terminal(self._context, place.fork)

    def _open_app(self, place: Place) -> None:
        for tab in self.tabs:
            if isinstance(tab.page, AppPage) and tab.place.fork.id == place.fork.id:
                tab.page.run()
                self._choose(tab)
                return
        self._add(Tab(Kind.APP, place, AppPage(self._context, place)))

    def _open_terminal(self, kind: Kind, place: Place) -> None:
        from forkyard.ui.terminal.view import TerminalView

        arguments = ["forks", "shell", "--sandboxed", place.fork.id]
        if kind == Kind.TAKE_OVER:
            arguments = ["take-over", "--detach", place.fork.run_id or ""]
        view = TerminalView(self._context, terminal_command(self._context, *arguments))
        tab = Tab(kind, place, view, view)
        view.add_action("Send to author", self._send_selection, "S")
        view.menu.addSeparator()
        view.add_action("New terminal", self.open_new, "T")
        view.add_action("Next tab", self._turn, "J")
        view.add_action("Close tab", partial(self._ask_to_close, tab), "W")
        view.selection_changed.connect(self._show_corner)
        view.ended.connect(partial(self._note_end, tab))
        view.dismissed.connect(partial(self._close, tab))
        view.path_clicked.connect(partial(self._open_path, place.fork.run_id))
        self._add(tab)

    def _add(self, tab: Tab) -> None:
        self.tabs.append(tab)
        self._pages.addWidget(tab.page)
        index = self._bar.addTab(literal(f"{tab.kind} · {first_line(tab.place.title, 22)}"))
        self._bar.setTabToolTip(index, tooltip(f"{tab.place.title}\n{tab.place.fork.path}"))
        close = icon_button("x", "Close the tab", partial(self._ask_to_close, tab))
        close.setIconSize(QSize(10, 10))
        close.setFixedSize(20, 16)
        close.setStyleSheet("padding: 0")
        self._bar.setTabButton(index, QTabBar.ButtonPosition.RightSide, close)
        self._choose(tab)

    def _choose(self, tab: Tab) -> None:
        self._bar.setCurrentIndex(self.tabs.index(tab))
        tab.page.activateWindow()
        tab.page.setFocus()

    def _turn(self) -> None:
        self._choose(self.tabs[(self._bar.currentIndex() + 1) % len(self.tabs)])

    def _terminal_of(self, run_id: str | None) -> Tab | None:
        """The one in front if that is the run's, else its newest."""
        ranked = (tab for tab in [self.current, *self.tabs[::-1]] if tab and tab.terminal)
        own = (tab for tab in ranked if run_id and tab.place.fork.run_id == run_id)
        return next((tab for tab in own if tab.is_live), None)

    def _follow_run(self, run_id: str) -> None:
        is_shown = self.current and self.current.place.fork.run_id == run_id
        if not is_shown and (own := self._terminal_of(run_id)):
            self._bar.setCurrentIndex(self.tabs.index(own))

    def _note_end(self, tab: Tab, status: int) -> None:
        if not status:  # After a failure the tab stays, as it shows the error.
            self._close(tab)

    def _ask_to_close(self, tab: Tab) -> None:
        if tab.is_busy:
            text = "The program in it is still running, and will be ended."
            confirm(self, "Close this terminal?", text, "Close it", partial(self._close, tab))
        else:
            self._close(tab)

    def _close(self, tab: Tab) -> None:
        if tab not in self.tabs:  # It ended while the question was open.
            return
        index, had_focus = self.tabs.index(tab), tab.page.hasFocus()
        if tab.terminal:
            tab.terminal.hang_up()
        self.tabs.remove(tab)
        self._bar.removeTab(index)
        self._show_current()
        self._pages.removeWidget(tab.page)
        tab.page.deleteLater()
        if not self.tabs:
            self._context.terminals_emptied.emit()
        elif had_focus:
            self.setFocus()

    def _show_current(self) -> None:
        page = self.current.page if self.current else self._empty
        self._pages.setCurrentWidget(page)
        self.setFocusProxy(page)
        self._show_corner()

    def _show_corner(self) -> None:
        tab = self.current
        self._where.setText(tab.place.where if tab else "")
        self._where.setVisible(bool(self._where.text()))
        set_tooltip(self._where, "Its commands run where the fork’s agent and checks do.")
        self._send.setVisible(bool(tab and tab.place.author_of and self._selection()))

    def _open_path(self, run_id: str | None, word: str) -> None:
        def show(names: Names) -> None:
            if run_id and (found := next(names.places_in(word), None)):
                open_file(self._context, run_id, *found[2])

        if run_id:
            self._context.query(self, "names", names_of(run_id), show)

    def _selection(self) -> str:
        tab = self.current
        return tab.terminal.emulator.selected_text() if tab and tab.terminal else ""

    def _send_selection(self) -> None:
        if not (self.current and (run_id := self.current.place.author_of)):
            self._context.notify("This fork has no author to write to.")
        elif output := self._selection():
            words = "Look at this output from a terminal in your fork."
            SendDialog(self, self._context, run_id, words, output).open()
        else:
            self._context.notify("Select some output first.")
