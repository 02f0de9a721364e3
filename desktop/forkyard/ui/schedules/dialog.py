"""Asks for a new schedule. The settings dialog has the rest of its options."""

from PySide6.QtWidgets import QLineEdit, QWidget
from shiboken6 import isValid

from forkyard import api
from forkyard.api.values.projects import Project, UntrustedError
from forkyard.ui.context import Context
from forkyard.ui.projects.trust import TrustDialog
from forkyard.ui.widgets import Dialog, label, row, surface
from forkyard.ui.widgets.fields import choice, field, text_box


class NewScheduleDialog(Dialog):
    def __init__(self, parent: QWidget, context: Context, project: Project) -> None:
        super().__init__(parent, f"New schedule for {project.name}", "Add", width=560)
        self._context, self._project = context, project
        self._name = QLineEdit(placeholderText="Such as nightly")
        self._kind, self._then = choice(), choice()
        self._kind.addItems(["At set times", "For each labelled issue"])
        self._then.addItem("Wait for me", {})
        self._then.addItem("Open a pull request", {"pull_request": True})
        self._then.addItem("Merge it", {"merge": True})
        self._cron, self._label = QLineEdit("0 3 * * *"), QLineEdit("agent")
        self._prompt, self._about = text_box(5), label("", "muted", wrap=True)
        times = row(field("Times", self._cron), field("Once it is approved", self._then))
        top = row(field("Name", self._name), field("Starts", self._kind))
        for line in (times, top):
            line.setStretch(0, 1)
            line.setStretch(1, 1)
        self._by_time, self._by_label = (
            surface(None, times),
            surface(None, field("Label", self._label)),
        )
        self.body.addLayout(top)
        for each in (self._by_time, self._by_label, self._about):
            self.body.addWidget(each)
        self.body.addLayout(field("Task", self._prompt))
        self._kind.currentIndexChanged.connect(self._show_kind)
        self._show_kind()
        self._name.setFocus()

    def _show_kind(self) -> None:
        by_label = bool(self._kind.currentIndex())
        self._by_time.setVisible(not by_label)
        self._by_label.setVisible(by_label)
        self._about.setText(
            "A run starts when someone with write access adds this label. It opens a pull request."
            if by_label
            else "As for cron: minute, hour, day, month, weekday. 0 3 * * * is each night at three."
        )
        self._prompt.setPlaceholderText("Added to each issue; optional" if by_label else "")

    def submit(self) -> None:
        values = {
            "project": self._project.path.as_posix(),
            "prompt": self._prompt.toPlainText() or None,
        }
        if self._kind.currentIndex():
            values["label"] = self._label.text().strip() or None
        else:
            values |= {"cron": self._cron.text(), **self._then.currentData()}
        adding = api.schedules.add(self._name.text().strip(), values)
        self._context.act("Adding the schedule", adding, **self.working())

    def show_error(self, error: Exception | str) -> None:
        if isinstance(error, UntrustedError) and isValid(self):
            self.submit_button.setEnabled(True)
            TrustDialog(self, self._context, self._project, error, self.submit).open()
        else:
            super().show_error(error)
