"""Keeps the warnings about conflicting forks true, whether or not the Forks dock is open."""

from functools import partial

from PySide6.QtCore import QObject, Qt
from PySide6.QtGui import QGuiApplication

from forkyard.forks.events import ForkFrozen, ForkMerged, ForkRestored, ForkUpdated, StatusChanged
from forkyard.runs.publish.conflicts import find_conflicts
from forkyard.ui.context import Context

_KINDS = (ForkFrozen, ForkMerged, ForkRestored, ForkUpdated, StatusChanged)


class ConflictWatch(QObject):
    def __init__(self, context: Context, parent: QObject) -> None:
        super().__init__(parent)
        self._context = context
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
        context = self._context
        if self._is_due and not self._is_looking and context.project:
            self._is_due, self._is_looking = False, True
            looking = partial(find_conflicts, context.ledger, context.project)
            context.load(self, "conflicts", looking, self._end, self._end)

    def _end(self, outcome: object) -> None:
        """A project that cannot be read is reported by the parts that need it."""
        self._is_looking = False
