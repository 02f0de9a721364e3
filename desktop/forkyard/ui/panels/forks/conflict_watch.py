"""Keeps the warnings about conflicts true, whether or not the Forks dock is open."""

from PySide6.QtCore import QObject, Qt
from PySide6.QtGui import QGuiApplication

from forkyard import api
from forkyard.api.values.events import (
    ForkFrozen,
    ForkMerged,
    ForkRestored,
    ForkUpdated,
    MergeLeft,
    RunEnded,
    StatusChanged,
)
from forkyard.ui.context import Context
from forkyard.ui.overview import Overview

LOOK_TICKS = 10  # The user can move a target with no event.
_KINDS = (MergeLeft, RunEnded, ForkFrozen, ForkMerged, ForkRestored, ForkUpdated, StatusChanged)


class ConflictWatch(QObject):
    def __init__(self, context: Context, overview: Overview) -> None:
        super().__init__(overview)
        self._context, self._overview, self._ticks = context, overview, 0
        self._is_due, self._is_looking = True, False
        context.watch(self, _KINDS, lambda _: self._doubt())
        context.project_changed.connect(self._doubt)
        context.ticked.connect(self._look)
        if isinstance(app := QGuiApplication.instance(), QGuiApplication):
            app.applicationStateChanged.connect(self._follow_focus)

    def _doubt(self) -> None:
        self._is_due = True

    def _follow_focus(self, state: Qt.ApplicationState) -> None:
        """The user may have been editing a fork in another program."""
        self._is_due |= state == Qt.ApplicationState.ApplicationActive

    def _look(self) -> None:
        context, self._ticks = self._context, self._ticks + 1
        is_time = self._ticks % LOOK_TICKS == 0 and self._overview.facts.forks
        if (self._is_due or is_time) and not self._is_looking and context.project:
            looking = api.overview.conflicts(context.project, among_forks=self._is_due)
            self._is_due, self._is_looking = False, True
            context.query(self, "conflicts", looking, self._end, self._end)

    def _end(self, outcome: object) -> None:
        """A project that cannot be read is reported by the parts that need it."""
        self._is_looking = False
        if isinstance(outcome, dict):
            self._overview.note_unmergeable(outcome)
