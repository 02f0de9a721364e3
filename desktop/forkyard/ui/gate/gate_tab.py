"""What the Checks and Review tabs share: they show a run's history, and follow it."""

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QStackedLayout, QWidget

from forkyard import api
from forkyard.api.runs import Gate
from forkyard.api.values.events import Envelope, RunEvent
from forkyard.system.errors import explain
from forkyard.ui.context import Context
from forkyard.ui.widgets import EmptyState


class GateTab(QWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self.context = context
        self.gate: Gate | None = None
        self._run_id: str | None = None
        self._empty = EmptyState("No run is selected")
        self.content = QWidget()
        self._pages = QStackedLayout(self)
        self._pages.addWidget(self._empty)
        self._pages.addWidget(self.content)
        context.watch(self, (RunEvent,), self._on_events)

    def show_run(self, run_id: str | None) -> None:
        if run_id != self._run_id:
            self._run_id, self.gate = run_id, None
            self.context.drop(self, "gate")
            self.forget_run()
            self.say("" if run_id else "No run is selected")
            self._reload()

    def forget_run(self) -> None:
        raise NotImplementedError

    def show_gate(self, gate: Gate) -> None:
        """Fill `content`, or call `say`."""
        raise NotImplementedError

    def say(self, title: str, text: str = "") -> None:
        self._empty.set_text(title, text)
        self._pages.setCurrentWidget(self._empty)

    def show_content(self) -> None:
        self._pages.setCurrentWidget(self.content)

    def showEvent(self, event: QShowEvent) -> None:
        self._reload()

    def _on_events(self, events: list[Envelope]) -> None:
        if any(event.subject == self._run_id for event in events):
            self._reload()

    def _reload(self) -> None:
        def take(gate: Gate) -> None:
            self.gate = gate
            self.show_gate(gate)

        def fail(error: Exception) -> None:
            self.say("This run cannot be read", explain(error))

        if (run_id := self._run_id) and self.isVisible():
            self.context.query(self, "gate", api.runs.gate(run_id), take, fail)
