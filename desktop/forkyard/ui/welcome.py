"""The first page: how to begin, and which backends were found."""

import re

from PySide6.QtGui import QGuiApplication, QShowEvent
from PySide6.QtWidgets import QLayout, QWidget

from forkyard import api
from forkyard.api.values.projects import Readiness
from forkyard.system.launcher import start_detached
from forkyard.ui.context import Context
from forkyard.ui.projects.switcher import Projects
from forkyard.ui.readiness import readiness_word
from forkyard.ui.theme import code_font, ui_font
from forkyard.ui.widgets import (
    ElidedLabel,
    button,
    clear,
    column,
    grid,
    icon_button,
    label,
    row,
    scrolling,
    surface,
)
from forkyard.ui.widgets.note import Mark

# Advice that comes down to one command. The page's last line has the rest of it.
_ONE_COMMAND = re.compile(r"(?:Install it|Sign in) with `([^`]+)`(?:, or give its path .*|\.)")


def open_demo(context: Context) -> None:
    """In a process of its own, as the demo keeps its data apart."""
    context.act(
        "Opening the demo",
        lambda: start_detached("demo"),
        lambda _: context.notify("The demo opens in a window of its own."),
    )


class Welcome(QWidget):
    def __init__(self, context: Context, projects: Projects) -> None:
        super().__init__()
        self._context = context
        self._title = ElidedLabel(font=ui_font(20, bold=True))
        self._open = button("Open a project…", projects.choose_folder, primary=True)
        self._new = button("Start a run", context.new_run, primary=True)
        demo = button("Try the demo", lambda: open_demo(context))
        pitch = (
            "An agent works in a fork of your repository, your checks run, and a second agent "
            "reviews the result. Your own checkout changes only when you merge."
        )
        self._backends = grid(12, 4)
        self._backends.setColumnStretch(3, 1)
        self._again = button("Look again", self._probe, link=True)
        heading = row(label("Backends", font=ui_font(bold=True)), None, self._again)
        elsewhere = "Installed, but not found? Give its path in Settings, under Backends."
        self._elsewhere = label(elsewhere, "muted", font=ui_font(12), wrap=True)
        inside = column(heading, self._backends, self._elsewhere, margins=(14, 10, 14, 12))
        card = surface("card", inside)
        self._elsewhere.hide()
        actions = row(self._open, self._new, demo, None, margins=(0, 2, 0, 6))
        content = surface(
            None, column(self._title, label(pitch, "muted", wrap=True), actions, card, spacing=10)
        )
        content.setMaximumWidth(640)
        centred = row(None, content, None, spacing=0)
        centred.setStretch(1, 100)
        area = scrolling(column(None, centred, None, margins=16))
        area.setAccessibleName("Welcome")
        self.setLayout(column(area))
        context.project_changed.connect(self._show_project)
        context.settings_changed.connect(self._probe_if_seen)
        self._show_project()

    def showEvent(self, event: QShowEvent) -> None:
        if not event.spontaneous():
            self._probe()

    def _show_project(self) -> None:
        project = self._context.project
        self._title.setText(
            f"Give an agent a task in {project.name}" if project else "Welcome to Forkyard"
        )
        self._open.setVisible(project is None)
        self._new.setVisible(project is not None)

    def _probe_if_seen(self) -> None:
        if self.isVisible():
            self._probe()

    def _probe(self) -> None:
        probing = api.settings.readiness(self._context.settings, afresh=True)
        self._again.setText("Looking…")
        self._context.query(self, "backends", probing, self._show_backends)

    def _show_backends(self, found: list[Readiness]) -> None:
        self._again.setText("Look again")
        clear(self._backends)
        for line, backend in enumerate(found):
            mark = Mark("check", "good") if backend.ready else Mark("circle-minus", "faint")
            if backend.path and not backend.ready:
                mark = Mark("circle-alert", "warn")
            state = label(readiness_word(backend), "good" if backend.ready else "muted")
            self._backends.setRowMinimumHeight(line, 24)
            for place, widget in enumerate((mark, label(backend.backend), state)):
                self._backends.addWidget(widget, line, place)
            self._backends.addLayout(self._advice(backend), line, 3)
        self._elsewhere.setVisible(any(each.path is None for each in found))

    def _advice(self, backend: Readiness) -> QLayout:
        command = _ONE_COMMAND.fullmatch(backend.advice)
        if not command:
            words = backend.advice or backend.version or ""
            return row(label(words, "muted", wrap=True, selectable=True))

        def copy() -> None:
            QGuiApplication.clipboard().setText(command[1])
            self._context.notify("Copied. Run it in a terminal, then choose Look again.")

        name = f"Copy the command for {backend.backend}"
        return row(ElidedLabel(command[1], font=code_font()), None, icon_button("copy", name, copy))
