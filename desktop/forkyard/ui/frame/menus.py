"""The menu bar. Every entry is also a command in the palette."""

import sys
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QKeySequence, QShortcut
from PySide6.QtWidgets import QMenu, QMenuBar

from forkyard import __version__
from forkyard.api.values.runs import Command, offers_for, table
from forkyard.system import folders
from forkyard.ui.frame import loaders
from forkyard.ui.frame.desktop import open_path
from forkyard.ui.frame.top_bar import PALETTE_KEYS
from forkyard.ui.panels.runs.several import merge_all
from forkyard.ui.terminal.opening import TOGGLE_KEYS
from forkyard.ui.theme import zoom_steps
from forkyard.ui.widgets import action
from forkyard.ui.widgets.dialog import tell

if TYPE_CHECKING:
    from forkyard.ui.window import Window

Key = QKeySequence.StandardKey
# macOS types characters with Alt and a digit; Windows does with Ctrl+Alt.
_DOCK_KEY = "Ctrl+Alt" if sys.platform == "darwin" else "Alt"
_TABS = ("diff", "conversation", "checks", "review", "details")  # In the order of their keys.
_SMALL_WORDS = ("a", "and", "from", "in", "of", "to")
_RUN_KEYS: dict[Command, str] = {
    table.REPLY: "Ctrl+R",
    table.MERGE: "Ctrl+Shift+M",
    table.CHECK_AND_MERGE: "Ctrl+Shift+K",
    table.RENAME: "F2",
    table.CANCEL: "Ctrl+.",
    table.EARLIER: "Alt+Up",
    table.LATER: "Alt+Down",
}


class Menus:
    def __init__(self, window: "Window", bar: QMenuBar) -> None:
        self._window, self._context = window, window.context
        self._commands: list[QAction] = []
        self._for_run: dict[Command, QAction] = {}
        fillers = {"File": self._file, "Run": self._run, "View": self._view, "Help": self._help}
        for title, fill in fillers.items():
            fill(menu := bar.addMenu(title))
            # An & in the title would do the same, but underline its letter all the time.
            opening = partial(bar.setActiveAction, menu.menuAction())
            QShortcut(QKeySequence.mnemonic(f"&{title}"), bar, opening)

    def commands(self) -> list[QAction]:
        """Those that apply now; the selected run's come first."""
        offered = self._offered()
        return [*(a for command, a in self._for_run.items() if command in offered), *self._commands]

    def _add(
        self, menu: QMenu, text: str, handler: Callable[[], object], keys: str | Key | None = None
    ) -> QAction:
        made = action(menu, text, handler, keys)
        self._commands.append(made)
        return made

    def _file(self, menu: QMenu) -> None:
        window = self._window
        self._add(menu, "New Run…", self._context.new_run, Key.New)
        self._add(menu, "Review a Pull Request…", self._review_pull_request)
        self._add(menu, "Ask the Lead", window.ask_lead, "Ctrl+L")
        adopt = partial(loaders.adopt_session, self._context, window.shell)
        self._add(menu, "Adopt a Terminal Session…", adopt)
        self._add(menu, "Schedules", window.centre.show_schedules)
        menu.addSeparator()
        for text, keys, by_text in (
            ("Go to File…", "Ctrl+P", False),
            ("Search in Files…", "Ctrl+Shift+G", True),
        ):
            finding = self._add(menu, text, partial(self._find_file, by_text), keys)
            finding.setShortcutContext(Qt.ShortcutContext.ApplicationShortcut)  # In a floated pane.
        menu.addSeparator()
        self._add(menu, "Open Project…", window.projects.choose_folder, Key.Open)
        self._add(menu, "Connect to a Machine…", window.projects.machines.ask_for_one)
        self._add(menu, "Project Checks…", window.projects.detect_checks)
        self._add(menu, "Pull", window.projects.remote.pull)
        self._add(menu, "Push", window.projects.remote.push)
        self._add(menu, "Import from Ostraka…", self._import_ostraka)
        menu.addSeparator()
        self._add(menu, "Settings…", window.open_settings, "Ctrl+,").setMenuRole(
            QAction.MenuRole.PreferencesRole
        )
        quitting = self._add(menu, "Quit", window.shell.close, "Ctrl+Q")
        quitting.setShortcuts([quitting.shortcut(), QKeySequence("Ctrl+W")])
        quitting.setMenuRole(QAction.MenuRole.QuitRole)

    def _run(self, menu: QMenu) -> None:
        for command in table.ALL:
            handler = partial(self._perform, command)
            self._for_run[command] = action(
                menu, _as_title(command.label), handler, _RUN_KEYS.get(command)
            )
        menu.addSeparator()
        self._add(menu, "Run the App", self._window.terminals.run_app, "F5")
        self._add(menu, "Merge All Ready Runs", partial(merge_all, self._context))
        self._add(menu, "Go to What Needs You", self._window.show_next_need, "Ctrl+Shift+N")
        self._add(menu, "Next Run", partial(self._window.step_through_runs, 1), "Ctrl+PgDown")
        self._add(menu, "Previous Run", partial(self._window.step_through_runs, -1), "Ctrl+PgUp")
        # Hidden only while it is open: a shortcut must not depend on when it was last looked at.
        menu.aboutToShow.connect(lambda: self._show_only(self._offered()))
        menu.aboutToHide.connect(lambda: self._show_only(table.ALL))

    def _view(self, menu: QMenu) -> None:
        window, docks = self._window, self._window.docks
        action(menu, "Command Palette…", window.open_palette, PALETTE_KEYS)
        self._add(menu, "Filter Runs", window.filter_runs, "Ctrl+Shift+F")
        self._add(menu, "Terminal", window.terminals.toggle, TOGGLE_KEYS)
        menu.addSeparator()
        for number, tab in enumerate(_TABS, 1):
            self._add(
                menu, f"Show {tab.capitalize()}", partial(self._show_tab, tab), f"Ctrl+{number}"
            )
        menu.addSeparator()
        for number, name in enumerate(docks.named, 1):
            self._add(menu, f"Go to {name}", partial(docks.focus, name), f"{_DOCK_KEY}+{number}")
        shown = menu.addMenu("Docks")
        shown.addActions([dock.toggleViewAction() for dock in docks.named.values()])
        self._add(menu, "Hide or Show All Docks", docks.toggle_all, "Ctrl+B")
        self._add(menu, "Reset Layout", docks.reset)
        self._add(menu, "Overview", partial(docks.reset, overview=True))
        menu.addSeparator()
        zoom = self._context.zoom
        larger = self._add(menu, "Zoom In", lambda: zoom(zoom_steps() + 1), "Ctrl+=")
        larger.setShortcuts([larger.shortcut(), QKeySequence("Ctrl++")])
        self._add(menu, "Zoom Out", lambda: zoom(zoom_steps() - 1), "Ctrl+-")
        self._add(menu, "Actual Size", lambda: zoom(0), "Ctrl+0")
        themes = menu.addMenu("Theme")
        for name in ("system", "light", "dark"):
            self._add(
                themes,
                f"{name.capitalize()} Theme",
                partial(self._context.save_setting, ("window", "theme"), name),
            )

    def _help(self, menu: QMenu) -> None:
        self._add(menu, "Welcome and Backends", self._window.centre.show_welcome)
        self._add(menu, "Show Logs", lambda: open_path(self._context, lambda: folders.data("logs")))
        self._add(menu, "About Forkyard", self._about).setMenuRole(QAction.MenuRole.AboutRole)

    def _offered(self) -> tuple[Command, ...]:
        run = self._window.centre.run
        return offers_for(run, self._window.overview.facts).all if run else ()

    def _show_only(self, commands: tuple[Command, ...]) -> None:
        for command, each in self._for_run.items():
            each.setVisible(command in commands)

    def _perform(self, command: Command) -> None:
        if (run := self._window.centre.run) and command in self._offered():
            self._window.perform(command, run)

    def _show_tab(self, tab: str) -> None:
        if run := self._window.centre.run:
            self._context.open_run(run.id, tab)

    def _find_file(self, by_text: bool) -> None:
        if run := self._window.centre.run:
            loaders.find_file(self._context, self._window.shell, run.id, by_text)
        else:
            self._context.notify("Select a run first. These are the files of its fork.")

    def _review_pull_request(self) -> None:
        loaders.review_pull_request(self._context, self._window.shell)

    def _import_ostraka(self) -> None:
        loaders.import_ostraka(self._context, self._window.shell)

    def _about(self) -> None:
        text = (
            "Hand work to coding agents in forks, check it, review it and merge it.\n\n"
            f"Its data on this machine is in {folders.data_path()}.\n\n"
            "Built with Qt (LGPL), Lucide icons (ISC), and Inter and JetBrains Mono (OFL)."
        )
        tell(self._window.shell, f"Forkyard {__version__}", text)


def _as_title(text: str) -> str:
    return " ".join(word if word in _SMALL_WORDS else word.capitalize() for word in text.split())
