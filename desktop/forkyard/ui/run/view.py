"""The selected run: its header, what its agent asks, and its tabs."""

from PySide6.QtCore import QEvent, Signal
from PySide6.QtWidgets import QApplication, QPlainTextEdit, QWidget

from forkyard import api
from forkyard.api.runs import Snapshot
from forkyard.api.values.events import Envelope, ForkEvent, RunEvent, UsageRecorded, is_one_of
from forkyard.api.values.runs import Run, RunStatus
from forkyard.ui.context import Context
from forkyard.ui.conversation.tab import ConversationTab
from forkyard.ui.overview import Overview
from forkyard.ui.pull_request.proposal import Proposal
from forkyard.ui.run.header import Header
from forkyard.ui.run.publishing import MergeForm, PullRequestForm
from forkyard.ui.run.tabs import TABS, Tabs, best_tab
from forkyard.ui.widgets import clear, column, divider

_FORMS: dict[str, type[MergeForm | PullRequestForm]] = {
    "merge": MergeForm,
    "open pull request": PullRequestForm,
}


class RunView(QWidget):
    command_requested = Signal(object, object)

    def __init__(self, context: Context, overview: Overview) -> None:
        super().__init__()
        self.snapshot: Snapshot | None = None
        self._context, self._overview = context, overview
        self._run_id: str | None = None
        self._chosen_tab: str | None = None  # The view's own choice; the user's is left alone.
        self._request = ""  # What to open once the run is read.
        self.header, self._form, self.tabs = Header(context), column(), Tabs(context)
        self._proposal = Proposal(context, overview)
        self.header.command_requested.connect(self.command_requested)
        box = column(self.header, self._proposal, self._form, divider(), self.tabs, spacing=0)
        box.setStretch(4, 1)
        self.setLayout(box)
        overview.changed.connect(self._show_header)
        context.watch(self, (RunEvent, ForkEvent, UsageRecorded), self._notice)

    def show_run(self, run: Run | None, tab: str = "") -> None:
        """`tab` is as for Context.open_run."""
        run_id, request = run.id if run else None, "" if tab in TABS else tab
        tab = "conversation" if request == "reply" else tab if tab in TABS else ""
        if run_id != self._run_id:
            self._run_id, self.snapshot = run_id, None
            self._chosen_tab = best_tab(run) if run and not tab else None
            self._context.drop(self, "run")
            # Until the new run is read, the buttons are still the old one's.
            self.header.blockSignals(True)
            self.header.setHidden(bool(self._context.core.problem))  # That could take long.
            clear(self._form)
            self._load()
            if run and run.status == RunStatus.MERGED:
                self._context.query(self, "verify", api.merges.verify_run(run.id), lambda _: None)
            self.tabs.offer_pull_request(bool(run and run.pull_state))
            # Beside the conversation, the diff is what comes first.
            self.tabs.work.show_page("diff")
            tab = tab or self._chosen_tab or ""
        if tab == "pull request":  # It may have been opened just now.
            self.tabs.offer_pull_request(True)
        self.tabs.show_run(run_id, tab)
        self._request = request
        self._serve_request()

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.WindowActivate:
            self._mark_read()
        return super().event(event)

    def _serve_request(self) -> None:
        if not self.snapshot:
            return
        request, self._request = self._request, ""
        if request in ("reply", "started") and isinstance(
            page := self.tabs.pages["conversation"].use(), ConversationTab
        ):
            page.focus_composer()
        elif request == "request":
            self.tabs.asks.focus_when_read()
        elif request == "rename":
            self.header.start_renaming()
        elif request in _FORMS:
            clear(self._form)
            form = _FORMS[request](self, self._context, self.snapshot.run)
            self._form.addWidget(form)
            form.show()
            form.first_field.setFocus()

    def _mark_read(self) -> None:
        run = self.snapshot.run if self.snapshot else None
        if run and run.is_unread and self.isVisible() and self.isActiveWindow():
            self._context.act("Marking it as read", api.runs.mark_read(run.id))

    def _notice(self, events: list[Envelope]) -> None:
        run = self.snapshot.run if self.snapshot else None
        mine = (self._run_id, run and run.fork_id)
        is_active = run is not None and run.is_active
        if any(e.subject in mine or (is_active and is_one_of(e, UsageRecorded)) for e in events):
            self._load()

    def _load(self) -> None:
        if (run_id := self._run_id) is not None:
            self._context.query(self, "run", api.runs.snapshot(run_id), self._show)

    def _show(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.header.blockSignals(False)
        self.header.show()
        self.tabs.offer_pull_request(bool(snapshot.run.pull_state))
        self._proposal.show_run(snapshot.run)
        self._show_header()
        self._serve_request()
        self._mark_read()
        focused = QApplication.focusWidget()
        is_empty_box = isinstance(focused, QPlainTextEdit) and focused.document().isEmpty()
        in_use = focused is not None and self.tabs.isAncestorOf(focused) and not is_empty_box
        front = "diff" if self._chosen_tab in self.tabs.talk.pages else self._chosen_tab
        if self.tabs.current == front and not in_use:
            self._chosen_tab = best_tab(snapshot.run)
            self.tabs.show_run(self._run_id, self._chosen_tab)

    def _show_header(self) -> None:
        if self.snapshot:
            self.header.show_snapshot(self.snapshot, self._overview.facts)
