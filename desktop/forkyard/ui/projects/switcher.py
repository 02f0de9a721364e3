"""The window's projects: opening one, switching, and noticing one that is gone."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QMenu, QWidget

from forkyard import api
from forkyard.api.projects import Health
from forkyard.api.values.events import ProjectEvent, SetupReached
from forkyard.api.values.projects import Project
from forkyard.system.text import listing
from forkyard.ui.context import Context
from forkyard.ui.frame.banner import Banner
from forkyard.ui.projects.connect import ConnectDialog
from forkyard.ui.projects.detected import DetectedDialog
from forkyard.ui.projects.remote import Remote
from forkyard.ui.servers.folders import choose_folder
from forkyard.ui.servers.switching import Machines
from forkyard.ui.widgets import action


class Projects(QObject):
    changed = Signal()
    settings_requested = Signal()

    def __init__(self, window: QWidget, context: Context, banner: Banner) -> None:
        super().__init__(window)
        self.known: list[Project] = []
        self.branch = ""
        self._offered_hosts: tuple[str, ...] = ()
        self._window, self._context, self._banner = window, context, banner
        self.machines = Machines(window, context)
        self.remote = Remote(self, context)
        self.remote.changed.connect(self.changed)
        self._unknown_site = ""
        context.project_changed.connect(self._switched)
        context.settings_saved.connect(self.refresh)
        context.watch(self, (ProjectEvent, SetupReached), lambda _: self.refresh())

    def refresh(self) -> None:
        """Look again at what the user can change outside: branch, folder and settings files."""
        context = self._context
        context.query(self, "known", api.projects.known(), self._show_known)
        context.query(self, "health", api.projects.health(context.project), self._show_health)
        self.machines.refresh()
        self.remote.refresh()
        context.reload_settings(on_error=lambda _: None)  # The health names what is wrong.

    def choose_folder(self) -> None:
        choose_folder(self._context, self._window, "Open a git repository", self.open)

    def open(self, folder: Path) -> None:
        def show(found: tuple[Project, bool]) -> None:
            self._context.set_project(found[0])
            if not found[1]:
                self.detect_checks()

        self._context.act("Opening the project", api.projects.open_folder(folder), show)

    def detect_checks(self) -> None:
        if project := self._context.project:
            DetectedDialog(self._window, self._context, project).open()

    def fill_menu(self, menu: QMenu) -> None:
        menu.clear()
        self.remote.fill_menu(menu)
        if site := self._unknown_site:
            action(menu, f"Connect to {site.partition('://')[2]}…", partial(self._connect, site))
            menu.addSeparator()
        for project in self.known:
            entry = action(menu, self.label(project), partial(self._context.set_project, project))
            entry.setCheckable(True)
            entry.setChecked(project == self._context.project)
        menu.addSeparator()
        action(menu, "Open project…", self.choose_folder)
        self.machines.fill_menu(menu)

    def label(self, project: Project) -> str:
        namesakes = sum(other.name == project.name for other in self.known)
        return f"{project.name} ({project.path.parent})" if namesakes > 1 else project.name

    def _switched(self) -> None:
        self.branch, self._offered_hosts, self._unknown_site = "", (), ""
        # These speak of the project that was left.
        self._banner.take("project")
        self._banner.take("hosts")
        self.changed.emit()
        self.refresh()

    def _show_known(self, known: list[Project]) -> None:
        self.known, current = known, self._context.project
        if moved := next((each for each in known if current and each.id == current.id), None):
            self._context.set_project(moved)

    def _show_health(self, health: Health) -> None:
        self.branch, self._unknown_site = health.branch, health.unknown_site
        self.changed.emit()
        if health.is_gone:
            self._banner.put("project", "warn", health.problem, {"Locate…": self._locate})
        elif health.problem:
            remedy = {"Settings…": self.settings_requested.emit}
            self._banner.put("project", "bad", health.problem, remedy)
        else:
            self._banner.take("project")
        if not (health.hosts and (project := self._context.project)):
            self._banner.take("hosts")
        elif health.hosts != self._offered_hosts:
            self._offered_hosts = health.hosts
            words = f"The set-up used {listing(health.hosts)}. Agents must ask before they connect."
            allow = partial(
                self._context.act, "Saving", api.projects.allow_hosts(project, list(health.hosts))
            )
            self._banner.put("hosts", "info", words, {f"Allow for {project.name}": allow})

    def _connect(self, site: str) -> None:
        ConnectDialog(self._window, self._context, site).open()

    def _locate(self) -> None:
        context, project = self._context, self._context.project

        if project:
            choose_folder(
                context,
                self._window,
                f"Where is {project.name} now?",
                lambda path: context.act(
                    "Moving the project",
                    api.projects.move(project.id, path),
                    lambda _: self.refresh(),
                ),
            )
