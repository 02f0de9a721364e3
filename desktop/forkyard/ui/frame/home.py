"""The centre while no run is selected: the New run box."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget
from shiboken6 import isValid

from forkyard.api.values.projects import Project
from forkyard.ui.context import Context
from forkyard.ui.new_run.form import NewRunForm
from forkyard.ui.widgets import column, named, row, scrolling

WIDEST, TALLEST = 900, 560


class Home(QWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self._form: NewRunForm | None = None
        self._place = row(margins=(4, 12, 4, 12))
        area = named(scrolling(column(self._place)), "Home")
        area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setLayout(column(area))

    def ask_for_a_task(self, project: Project, fork_id: str | None, after: str | None) -> None:
        if self._form and isValid(self._form):
            self._form.keep_draft()
            self._form.hide()
            self._form.deleteLater()
        self._form = NewRunForm(self, self._context, project, fork_id, after)
        self._form.setMaximumSize(WIDEST, TALLEST)
        self._place.addWidget(self._form)
        self._form.show()
        self._form.composer.setFocus()
