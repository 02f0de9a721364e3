"""The centre while no run is selected: the New run box, the usage chart and the forks."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSplitter, QWidget
from shiboken6 import isValid

from forkyard.api.values.projects import Project
from forkyard.ui.context import Context
from forkyard.ui.frame import loaders
from forkyard.ui.frame.dock import TITLE_HEIGHT
from forkyard.ui.new_run.form import NewRunForm
from forkyard.ui.theme import ui_font
from forkyard.ui.widgets import column, divider, label, named, row, scrolling, surface


class Home(QWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self._form: NewRunForm | None = None
        self._top = row(margins=(4, 6, 4, 0))
        panels = QSplitter(childrenCollapsible=False, handleWidth=1)
        for title, make in (("Usage", loaders.usage_panel), ("Forks", loaders.forks_panel)):
            panels.addWidget(_titled(title, make(context)))
        panels.setSizes([3000, 2000])
        panels.setMinimumHeight(220)
        box = column(self._top, divider(), panels, spacing=0)
        box.setStretch(2, 1)
        area = named(scrolling(box), "Home")
        area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setLayout(column(area))

    def ask_for_a_task(self, project: Project, fork_id: str | None, after: str | None) -> None:
        if self._form and isValid(self._form):
            self._form.keep_draft()
            self._form.hide()
            self._form.deleteLater()
        self._form = NewRunForm(self, self._context, project, fork_id, after)
        self._top.addWidget(self._form)
        self._form.show()
        self._form.composer.setFocus()


def _titled(title: str, panel: QWidget) -> QWidget:
    heading = row(label(title, font=ui_font(bold=True)), None, margins=(20, 0, 8, 0))
    heading.addStrut(TITLE_HEIGHT)
    if corner := getattr(panel, "corner", None):
        heading.addWidget(corner)
    box = column(heading, panel, spacing=0)
    box.setStretch(1, 1)
    return surface(None, box)
