"""The suggested at_percent, with its evidence. Nothing changes until Apply is pressed."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from forkyard import api
from forkyard.api.values.projects import Project
from forkyard.api.values.seats import Suggestion
from forkyard.ui.context import Context
from forkyard.ui.theme import ui_font
from forkyard.ui.widgets import ElidedLabel, button, clear, column, divider, row, set_tooltip

_HEURISTIC = "This is a heuristic: late handoffs lower the threshold, and premature ones raise it."


class Advice(QWidget):
    applied = Signal()

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self._shown: tuple[Project, Sequence[Suggestion]] | None = None
        self._lines = column(spacing=2, margins=(14, 4, 8, 4))
        self.setLayout(column(divider(), self._lines, spacing=0))
        self.hide()

    def show_suggestions(self, project: Project, found: Sequence[Suggestion]) -> None:
        if (project, found) == self._shown:
            return
        self._shown = project, found
        clear(self._lines)
        for each in [each for each in found if each.changes] or found[:1]:
            advice = ElidedLabel(each.advice, font=ui_font(12, bold=each.changes))
            evidence = ElidedLabel(each.evidence, "muted", font=ui_font(12))
            everything = [each] if each.changes else found
            set_tooltip(evidence, "\n".join([*(s.summary for s in everything), _HEURISTIC]))
            line = row(advice, evidence, spacing=6)
            line.setStretch(1, 1)
            if each.changes:
                apply = button("Apply", partial(self._apply, project, each), link=True)
                apply.setAccessibleDescription(each.summary)
                line.addWidget(apply)
            self._lines.addLayout(line)
        self.setVisible(bool(found))

    def _apply(self, project: Project, suggestion: Suggestion) -> None:
        def done(_: object) -> None:
            self._context.notify(
                f"In {project.name}, {suggestion.backend} hands off at {suggestion.value}% from "
                "its next run on."
            )
            self.applied.emit()

        apply = api.handoffs.apply(project, suggestion)
        self._context.act("Saving the setting", apply, done)
