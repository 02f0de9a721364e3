"""Fills the shell, and connects its parts."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QPoint, QTimer, Signal
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QApplication
from shiboken6 import isValid

from forkyard import api
from forkyard.api.values.runs import FOLLOW, Command, Run
from forkyard.ui.background.upkeep import start_upkeep
from forkyard.ui.boot.shell import Shell
from forkyard.ui.context import Context
from forkyard.ui.frame import loaders
from forkyard.ui.frame.banner import Banner
from forkyard.ui.frame.centre import Centre
from forkyard.ui.frame.closing import QUIET, ClosingDialog
from forkyard.ui.frame.docks import Docks
from forkyard.ui.frame.menus import Menus
from forkyard.ui.frame.palette import Palette, PaletteItem
from forkyard.ui.frame.strip import BottomStrip
from forkyard.ui.frame.top_bar import TopBar
from forkyard.ui.overview import Overview
from forkyard.ui.panels.forks.conflict_watch import ConflictWatch
from forkyard.ui.projects.switcher import Projects
from forkyard.ui.run.commands import perform
from forkyard.ui.servers.link_state import LinkState
from forkyard.ui.settings.dialog import SettingsDialog
from forkyard.ui.terminal.dock import TerminalDock


class Window(QObject):
    woke = Signal()  # The list is painted, and the rest has begun to load.

    def __init__(self, shell: Shell, context: Context) -> None:
        super().__init__(shell)
        self.shell, self.context = shell, context
        self._is_waking = self._told_of_work = False
        self._banner = Banner(context)
        self.overview = Overview(context, self)
        self.projects = Projects(shell, context, self._banner)
        self.centre = Centre(context, self.overview, self.projects, self._banner)
        self._top = TopBar(context, self.projects, self.overview)
        shell.addToolBar(self._top)
        shell.setCentralWidget(self.centre)
        self.docks = Docks(shell, context, self.overview)
        self.terminals = TerminalDock(context, self.docks, self.centre)
        self._strip = BottomStrip(context, self.overview, self.docks, self.terminals)
        shell.setStatusBar(self._strip)
        self._runs = self.docks.runs.use()
        self._menus = Menus(self, self._top.menus)
        if context.server:
            LinkState(context, self._banner, self._top.badge)
            self.centre.listed = self._runs.listed
        self._connect()
        self._show_project()

    def perform(self, command: Command, run: Run) -> None:
        if command is FOLLOW:
            self._new_run(None, after=run.id)
        else:
            perform(self.context, self.shell, command, run)

    def ask_lead(self) -> None:
        if self.context.project:
            self.centre.show_lead()
        else:
            self.projects.choose_folder()

    def open_settings(self) -> None:
        SettingsDialog(self.shell, self.context).open()

    def open_palette(self) -> None:
        context, projects = self.context, self.projects
        actions = [*self._menus.commands(), *filter(isValid, context.commands)]
        entries = [PaletteItem.of(each) for each in actions if each.isEnabled()]
        entries += [
            PaletteItem(
                f"Switch to {projects.label(each)}", "project", partial(context.set_project, each)
            )
            for each in projects.known
            if each != context.project
        ]
        Palette(self.shell, context, entries).show()

    def filter_runs(self) -> None:
        self.docks.focus("Runs")
        self._runs.filter.setFocus()

    def step_through_runs(self, by: int) -> None:
        self._runs.step(by)

    def show_next_need(self) -> None:
        """An open request comes first, unless the keyboard is on it already."""
        facts, centre = self.overview.facts, self.centre
        if not (needs := [*facts.needs, *facts.ready]):
            self.context.notify("Nothing needs you.")
            return
        places = [need.run_id or need.goal_id for need in needs]
        current = centre.run.id if centre.run else centre.goal_id
        place = places.index(current) + 1 if current and current in places else 0
        focus = QApplication.focusWidget()
        if needs[0].agent and not (focus and focus.property("request")):
            place = place - 1 if current in facts.blocked else 0
        need = needs[place % len(needs)]
        if need.run_id:
            self.context.open_run(need.run_id, "request" if need.agent else "")
        elif need.goal_id:
            self.context.open_goal(need.goal_id)
        else:
            self.docks.focus("Agents")
            self.docks.named["Agents"].content.use()
            self.context.agent_selected.emit(need.agent)
            self.context.request_wanted.emit(need.agent)

    def start_demo(self, folder: Path) -> None:
        start = api.new_run.start_demo(folder)
        self._top.badge.setText("Demo: scripted agents, separate data")
        self.context.act("Starting the demo", start, lambda run: self.context.open_run(run.id))

    def _connect(self) -> None:
        context = self.context
        context.new_run_requested.connect(self._new_run)
        context.project_changed.connect(self._show_project)
        self._top.lead_requested.connect(self.ask_lead)
        self._top.need_requested.connect(self.show_next_need)
        self._top.palette_requested.connect(self.open_palette)
        self.centre.command_requested.connect(self.perform)
        self.projects.settings_requested.connect(self.open_settings)
        self.shell.may_close = self._may_close
        self._runs.command_requested.connect(self.perform)
        # All else waits for the list, which is what the user came to see.
        self._runs.rows.loaded.connect(self._start_waking)
        context.error_shown.connect(self._start_waking)
        self._runs.view.setFocus()

    def _start_waking(self) -> None:
        if not self._is_waking:
            self._is_waking = True
            # Painted first, as the loads that follow would keep the GIL from it.
            self._runs.view.viewport().repaint()
            self._wake()
            self.woke.emit()

    def _wake(self) -> None:
        if self.centre.is_blank:
            self.centre.show_project(self.shell.saved.get("run", ""))
        self.projects.refresh()
        self.overview.refresh()
        self._strip.load_cost()
        self.docks.wake()
        ConflictWatch(self.context, self.overview)
        loaders.start_tray(self.context, self.shell)
        start_upkeep(self.context)
        self.shell.activated.connect(self.projects.refresh)

    def _new_run(self, fork_id: str | None, after: str | None = None) -> None:
        if self.context.project:
            self.centre.show_home(fork_id, after)
        else:
            self.projects.choose_folder()

    def _show_project(self) -> None:
        if project := self.context.project:
            # Qt would take [*] in a title for its mark of unsaved changes.
            name, server = project.name.replace("[*]", "[*][*]"), self.context.server
            self.shell.setWindowTitle(f"{name}{server and f' on {server}'} – Forkyard")
            self.shell.saved.set("project", project.id)

    def _may_close(self) -> bool:
        saved, facts = self.shell.saved, self.overview.facts
        self.docks.save()
        view = self._runs.view
        if self.docks.named["Runs"].is_in_front() and view.window() is self.shell:
            corner = view.mapTo(self.shell, QPoint())
            saved.set("list", [corner.x(), corner.y(), view.width(), view.height()])
        else:
            saved.set("list", [0, 0, 0, 0])
        saved.set("run", self.centre.run.id if self.centre.run else "")
        app = QGuiApplication.instance()
        logging_out = isinstance(app, QGuiApplication) and app.isSavingSession()
        busy = self.terminals.count_busy()
        has_news = busy or self.context.activities or (facts.active and not saved.get(QUIET, False))
        if self._told_of_work or logging_out or not has_news:
            return True
        dialog = ClosingDialog(self.shell, self.context, facts, busy)
        dialog.accepted.connect(self._close_anyway)
        dialog.open()
        return False

    def _close_anyway(self) -> None:
        self._told_of_work = True
        QTimer.singleShot(0, self.shell.close)
