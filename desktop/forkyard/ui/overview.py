"""What is going on across all runs, loaded once for the bars, the list and the run view."""

from dataclasses import replace

from PySide6.QtCore import QObject, Signal

from forkyard import api
from forkyard.api.overview import Facts
from forkyard.api.values.events import (
    AgentEvent,
    Envelope,
    ForkEvent,
    GoalEvent,
    RunEvent,
    StatusSet,
    is_one_of,
)
from forkyard.ui.context import Context

IDLE_TICKS = 60
_KINDS = (RunEvent, AgentEvent, ForkEvent, GoalEvent)


class Overview(QObject):
    changed = Signal()

    def __init__(self, context: Context, parent: QObject) -> None:
        super().__init__(parent)
        self.facts = Facts()
        self._context, self._ticks = context, 0
        context.watch(self, _KINDS, self._follow)
        context.ticked.connect(self._tick)
        context.project_changed.connect(self.refresh)
        context.edits_seen.connect(self._note_edits)

    def refresh(self) -> None:
        context = self._context
        reading = api.overview.facts(context.project.id if context.project else None)
        context.query(self, "facts", reading, self._take)

    def note_unmergeable(self, why: dict[str, str]) -> None:
        self._show(replace(self.facts, unmergeable=why))

    def _note_edits(self, run_id: str, is_edited: bool) -> None:
        others = self.facts.edited - {run_id}
        self._show(replace(self.facts, edited=others | {run_id} if is_edited else others))

    def _take(self, facts: Facts) -> None:
        self._show(replace(facts, edited=self.facts.edited, unmergeable=self.facts.unmergeable))

    def _follow(self, events: list[Envelope]) -> None:
        if any(not is_one_of(event, StatusSet) for event in events):
            self.refresh()

    def _tick(self) -> None:
        # Fills and holds change without an event.
        self._ticks += 1
        if self._ticks % (2 if self.facts.active else IDLE_TICKS) == 0:
            self.refresh()

    def _show(self, facts: Facts) -> None:
        if facts != self.facts:
            self.facts = facts
            self.changed.emit()
