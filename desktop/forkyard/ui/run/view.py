"""The selected run: its header, what its agent asks, and its tabs."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QApplication, QWidget

from forkyard.forks.events import ForkEvent
from forkyard.ledger.envelope import Envelope
from forkyard.ledger.events import is_one_of
from forkyard.runs.events import RunEvent
from forkyard.runs.records import Run
from forkyard.ui.context import Context
from forkyard.ui.conversation.tab import ConversationTab
from forkyard.ui.overview import Overview
from forkyard.ui.panels.agents.asks import RunAsks
from forkyard.ui.run.header import Header
from forkyard.ui.run.snapshot import Snapshot, read_snapshot
from forkyard.ui.run.tabs import Tabs, best_tab
from forkyard.ui.widgets import column
from forkyard.usage.events import UsageRecorded


class RunView(QWidget):
    command_requested = Signal(object, object)

    def __init__(self, context: Context, overview: Overview) -> None:
        super().__init__()
        self.snapshot: Snapshot | None = None
        self._context, self._overview = context, overview
        self._run_id: str | None = None
        self._chosen_tab: str | None = None  # The view's own choice; the user's is left alone.
        self.header, self._asks, self.tabs = Header(context), RunAsks(context), Tabs(context)
        self._asks.setContentsMargins(16, 6, 16, 0)
        self.header.command_requested.connect(self.command_requested)
        box = column(self.header, self._asks, self.tabs, spacing=2)
        box.setStretch(2, 1)
        self.setLayout(box)
        overview.changed.connect(self._show_header)
        context.watch(self, (RunEvent, ForkEvent, UsageRecorded), self._notice)

    def show_run(self, run: Run | None, tab: str = "") -> None:
        """`tab` may also be "reply": the conversation, with the focus in its prompt box."""
        run_id = run.id if run else None
        if run_id != self._run_id:
            self._run_id, self.snapshot = run_id, None
            self._chosen_tab = best_tab(run) if run and not tab else None
            self._context.drop(self, "run")
            # Until the new run is read, the buttons are still the old one's.
            self.header.blockSignals(True)
            self._asks.show_run(run_id)
            self._load()
            tab = tab or self._chosen_tab or ""
        self.tabs.show_run(run_id, "conversation" if tab == "reply" else tab)
        if tab == "reply" and isinstance(
            page := self.tabs.pages["conversation"].use(), ConversationTab
        ):
            page.focus_composer()

    def _notice(self, events: list[Envelope]) -> None:
        run = self.snapshot.run if self.snapshot else None
        mine = (self._run_id, run and run.fork_id)
        is_active = run is not None and run.is_active
        if any(e.subject in mine or (is_active and is_one_of(e, UsageRecorded)) for e in events):
            self._load()

    def _load(self) -> None:
        if (run_id := self._run_id) is not None:
            settings = self._context.settings
            self._context.query(
                self, "run", lambda db: read_snapshot(db, run_id, settings), self._show
            )

    def _show(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.header.blockSignals(False)
        self._show_header()
        focused = QApplication.focusWidget()
        in_use = focused is not None and self.tabs.isAncestorOf(focused)
        if self.tabs.current == self._chosen_tab and not in_use:
            self._chosen_tab = best_tab(snapshot.run)
            self.tabs.show_run(self._run_id, self._chosen_tab)

    def _show_header(self) -> None:
        if self.snapshot:
            self.header.show_snapshot(self.snapshot, self._overview.facts)
