"""The top bar: the menus, the project, New run, who needs the user, and the palette."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QMenu, QMenuBar, QSizePolicy, QToolBar, QWidget

from forkyard.api.looks import counted
from forkyard.ui.context import Context
from forkyard.ui.overview import Overview
from forkyard.ui.projects.switcher import Projects
from forkyard.ui.theme import colours, icon
from forkyard.ui.widgets import (
    ElidedLabel,
    button,
    label,
    menu_button,
    named,
    row,
    set_style,
    set_tooltip,
)

PALETTE_KEYS = "Ctrl+K"


class TopBar(QToolBar):
    lead_requested = Signal()
    need_requested = Signal()
    palette_requested = Signal()

    def __init__(self, context: Context, projects: Projects, overview: Overview) -> None:
        super().__init__("Top bar", movable=False)
        self.setObjectName("Top bar")
        self.toggleViewAction().setVisible(False)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.PreventContextMenu)
        self._context, self._projects, self._overview = context, projects, overview
        menu = QMenu()
        menu.aboutToShow.connect(lambda: projects.fill_menu(menu))
        self._project = menu_button("", menu)
        self._project.setAccessibleName("Project")
        self._name, self._branch = ElidedLabel(), ElidedLabel("", "muted")
        self._counts = label("")
        self._project.setLayout(row(self._name, self._branch, self._counts, margins=(12, 0, 26, 0)))
        self._new = button("New run", context.new_run, primary=True)
        self._new.setIcon(icon("plus", colours().on_primary))
        self._lead = button("Ask the lead", self.lead_requested.emit)
        self._needs = button("", self.need_requested.emit, link=True)
        set_style(self._needs, tone="warn")
        set_tooltip(self._needs, "Go to what waits for you")
        search = button("", self.palette_requested.emit)
        search.setAccessibleName("Search or run a command")
        search.setFixedWidth(250)
        keys = QKeySequence(PALETTE_KEYS).toString(QKeySequence.SequenceFormat.NativeText)
        hint = (label("Search or run a command…", "muted"), None, label(keys, "faint"))
        search.setLayout(row(*hint, margins=(10, 0, 10, 0)))
        self.badge = ElidedLabel("", "muted")
        content = QWidget()
        # On macOS it moves to the top of the screen.
        self.menus = named(QMenuBar(content), "Menus")
        self.menus.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        items = (self._project, self._new, self._lead, self.badge, None, self._needs, search)
        line = row(*items, spacing=8, margins=(12, 8, 12, 9))
        if not self.menus.isNativeMenuBar():
            line.insertWidget(0, self.menus)
            line.setContentsMargins(6, 8, 12, 9)
        content.setLayout(line)
        self.addWidget(content)
        projects.changed.connect(self._show_project)
        overview.changed.connect(self._show_needs)
        self._show_project()
        self._show_needs()

    def _show_project(self) -> None:
        project = self._context.project
        self._name.setText(project.name if project else "Open a project")
        self._branch.setText(self._projects.branch)
        self._branch.setVisible(bool(self._projects.branch))
        remote = self._projects.remote
        self._counts.setText(remote.counts)
        self._counts.setVisible(bool(remote.counts))
        self._project.setAccessibleDescription(remote.words)
        set_tooltip(self._project, f"{project.path}\n{remote.words}".strip() if project else "")
        parts = (self._name, self._branch, self._counts)
        widths = [each.sizeHint().width() + 8 for each in parts if each.text()]
        self._project.setFixedWidth(min(sum(widths) + 32, 360))
        self._new.setVisible(project is not None)
        self._lead.setVisible(project is not None)

    def _show_needs(self) -> None:
        here, elsewhere = self._overview.facts.needs_here, self._overview.facts.needs_elsewhere
        first = here or elsewhere
        words = f"{counted(first)} {'needs' if first == 1 else 'need'} you"
        if elsewhere:
            words += f" · {counted(elsewhere)} elsewhere" if here else " elsewhere"
        self._needs.setText(words)
        self._needs.setVisible(first > 0)
