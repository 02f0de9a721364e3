"""Keeps the warnings about conflicts true, whether or not the Forks dock is open."""

from functools import partial

from PySide6.QtCore import QObject, Qt
from PySide6.QtGui import QGuiApplication

from forkyard.forks.events import ForkFrozen, ForkMerged, ForkRestored, ForkUpdated, StatusChanged
from forkyard.ledger.store import Ledger
from forkyard.projects.registry import Project
from forkyard.runs.events import RunEnded
from forkyard.runs.merging.events import MergeLeft
from forkyard.runs.merging.holds import unmergeable
from forkyard.runs.publish.conflicts import find_conflicts
from forkyard.runs.reports.inbox import ready_runs
from forkyard.ui.context import Context
from forkyard.ui.overview import MOST_NEEDS, Overview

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
            looking = partial(_look_at, context.ledger, context.project, among_forks=self._is_due)
            self._is_due, self._is_looking = False, True
            context.load(self, "conflicts", looking, self._end, self._end)

    def _end(self, outcome: object) -> None:
        """A project that cannot be read is reported by the parts that need it."""
        self._is_looking = False
        if isinstance(outcome, dict):
            self._overview.note_unmergeable(outcome)


def _look_at(ledger: Ledger, project: Project, *, among_forks: bool) -> dict[str, str]:
    if among_forks:
        find_conflicts(ledger, project)
    with ledger.read() as db:
        ready = ready_runs(db, project.id, MOST_NEEDS)
    return unmergeable(ledger, ready)
