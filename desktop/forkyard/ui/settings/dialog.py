"""Edits the user's settings file, and the two files of the current project."""

from PySide6.QtWidgets import QStackedWidget, QTabBar, QWidget

from forkyard import api
from forkyard.api.settings import Layer
from forkyard.system.errors import BadInputError, explain
from forkyard.system.text import first_line
from forkyard.ui.context import Context
from forkyard.ui.frame.desktop import open_path
from forkyard.ui.settings.pages import Pages
from forkyard.ui.widgets import (
    Dialog,
    ElidedLabel,
    EmptyState,
    button,
    column,
    divider,
    literal,
    named,
    set_tooltip,
)


class SettingsDialog(Dialog):
    def __init__(self, parent: QWidget, context: Context, page: str = "") -> None:
        super().__init__(parent, "Settings", "Save", width=820)
        self._context, self._project = context, context.project
        self._first_page = page
        self._pages: dict[int, Pages] = {}
        self._in_front: Pages | None = None
        self._scope = named(QTabBar(expanding=False, usesScrollButtons=False), "Settings for")
        self._scope.setProperty("flush", True)
        self._scope.addTab("All projects")
        if project := self._project:
            for which in ("shared in its repository", "only for me"):
                self._scope.addTab(literal(f"{first_line(project.name, 24)}, {which}"))
        self._hint = ElidedLabel("An empty field keeps the default, shown in grey.", "muted")
        self._stack = QStackedWidget()
        remedies = button("Open the file", self._open_broken), button("Read it again", self._load)
        if context.server:
            remedies[0].hide()
        self._problem = EmptyState("", "", *remedies)
        self._stack.addWidget(QWidget())
        self._stack.addWidget(self._problem)
        self.body.addLayout(column(self._scope, divider(), spacing=0))
        self.body.addWidget(self._stack, 1)
        self.footer.insertWidget(0, self._hint)
        self.resize(860, min(680, self.screen().availableSize().height() - 80))
        self._scope.currentChanged.connect(self._load)
        self._load()

    def submit(self) -> None:
        context = self._context
        try:
            edits = {pages.layer.depth: pages.changes() for pages in self._pages.values()}
        except BadInputError as error:
            self.show_error(error)
            return

        def saved(_: object) -> None:
            context.reload_settings()
            context.settings_saved.emit()

        context.act(
            "Saving the settings", api.settings.edit(self._project, edits), **self.working(saved)
        )

    def _load(self) -> None:
        depth = self._scope.currentIndex()
        self._context.drop(self, "layer")
        if depth in self._pages:
            self._show(self._pages[depth])
        else:
            reading = api.settings.layer(self._project, depth)
            self._context.query(self, "layer", reading, self._add, self._show_problem)

    def _add(self, layer: Layer) -> None:
        self._pages[layer.depth] = pages = Pages(self._context, layer)
        self._stack.addWidget(pages)
        self._show(pages)

    def _show(self, pages: Pages) -> None:
        pages.turn_to(self._in_front.title if self._in_front else self._first_page)
        self._in_front = pages
        self._stack.setCurrentWidget(pages)
        set_tooltip(self._hint, f"These are saved in {pages.layer.file}")

    def _show_problem(self, error: Exception) -> None:
        self._problem.set_text("Mend the file in an editor first", explain(error))
        self._stack.setCurrentWidget(self._problem)

    def _open_broken(self) -> None:
        open_path(self._context, api.settings.first_broken(self._project))
