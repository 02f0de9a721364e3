"""A run's pages, in two panes if there is room. Only those in front are made, and follow it."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QByteArray, Qt, QTimer
from PySide6.QtGui import QResizeEvent, QShowEvent
from PySide6.QtWidgets import QSplitter, QWidget

from forkyard.api.values.runs import MERGEABLE, PullState, Reason, Run, RunStatus
from forkyard.ui.context import Context
from forkyard.ui.conversation.tab import ConversationTab
from forkyard.ui.diff.tab import DiffTab
from forkyard.ui.files.tab import FilesTab
from forkyard.ui.gate.checks import ChecksTab
from forkyard.ui.gate.review import ReviewTab
from forkyard.ui.lazy import Lazy
from forkyard.ui.panels.agents.asks import RunAsks
from forkyard.ui.pull_request.tab import PullRequestTab
from forkyard.ui.run.details import DetailsTab
from forkyard.ui.run.pane import Pane
from forkyard.ui.widgets import row, surface

RunTab = DiffTab | ConversationTab | ChecksTab | ReviewTab | DetailsTab | PullRequestTab | FilesTab
TABS: dict[str, Callable[[Context], RunTab]] = {
    "diff": DiffTab,
    "conversation": ConversationTab,
    "checks": ChecksTab,
    "review": ReviewTab,
    "pull request": PullRequestTab,
    "details": DetailsTab,
    "files": FilesTab,
}


ROOM_FOR_BOTH = 980


def best_tab(run: Run) -> str:
    """Where the user would look first."""
    if run.pull_state == PullState.OPEN and run.status in MERGEABLE:
        return "pull request"
    if run.reason in (Reason.CHECKS_FAILED, Reason.SETUP_FAILED, Reason.SANDBOX_KEPT):
        return "checks"
    if run.reason in (Reason.REVIEW_REJECTED, Reason.NO_VERDICT):
        return "review"
    return (
        "diff"
        if run.files and not run.is_active and run.status != RunStatus.ANSWERED
        else "conversation"
    )


class Tabs(QSplitter):
    def __init__(self, context: Context) -> None:
        super().__init__(childrenCollapsible=False, handleWidth=1)
        self.pages = {name: Lazy(partial(make, context)) for name, make in TABS.items()}
        self.asks = RunAsks(context)
        self.asks.setContentsMargins(12, 8, 12, 0)
        self.talk, self.work = Pane("Conversation"), Pane("Run")
        self._saved, self._is_restored = context.saved, False
        self.work.offer("files", False)  # Until a file is asked for.
        self._run_id: str | None = None
        self._wanted: str | None = None
        self._showing: dict[str, str | None] = {}
        self._holders: dict[str, QWidget] = {}  # Each page's controls, beside the tabs.
        for page in self.pages.values():
            page.made.connect(self._sync)
        self.pages["files"].made.connect(lambda tab: tab.closed.connect(self._close_files))
        # Not at once: quitting can close a floated pane, which is not the user docking it.
        self._keeping = QTimer(self, singleShot=True, interval=500)
        self._keeping.timeout.connect(self._keep_floated)
        for pane in (self.talk, self.work):
            self.addWidget(pane)
            pane.placed.connect(self._keeping.start)
            pane.changed.connect(self._sync)
            pane.float_toggled.connect(partial(self._toggle_floating, pane))
        self.setMinimumWidth(340)
        self._share_out()

    @property
    def current(self) -> str | None:
        return self.work.current

    def show_run(self, run_id: str | None, tab: str | None = None) -> None:
        # A view that is not shown yet does not know how many panes it will have.
        self._run_id, self._wanted = run_id, None if self.isVisible() else tab or self._wanted
        self.asks.show_run(run_id)
        if tab == "files":
            self.work.offer(tab, True)
        self.work.show_page(tab)
        self._sync()

    def offer_pull_request(self, has_one: bool) -> None:
        self.work.offer("pull request", has_one)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._share_out()
        self._wanted = None

    def showEvent(self, event: QShowEvent) -> None:
        if not self._is_restored:
            self._is_restored = True
            QTimer.singleShot(0, self, self._restore_floated)

    def _close_files(self) -> None:
        self.work.offer("files", False)
        self.pages[self.work.current or "diff"].use().setFocus()

    def _restore_floated(self) -> None:
        floated: dict[str, object] = self._saved.get("floated", {})
        for pane in (self.talk, self.work):
            if isinstance(place := floated.get(pane.name), str) and not pane.isWindow():
                self._toggle_floating(pane)
                pane.restoreGeometry(QByteArray.fromBase64(place.encode(errors="ignore")))
                self.window().activateWindow()

    def _keep_floated(self) -> None:
        panes = [pane for pane in (self.talk, self.work) if pane.isWindow()]
        places = {p.name: bytes(p.saveGeometry().toBase64().data()).decode() for p in panes}
        self._saved.set("floated", places)

    def _toggle_floating(self, pane: Pane) -> None:
        self._keeping.start()
        if pane.isWindow():
            pane.setWindowFlags(Qt.WindowType.Widget)
            self.insertWidget(0 if pane is self.talk else 1, pane)
        else:
            other, size = self.work if pane is self.talk else self.talk, pane.size()
            if other.isWindow():
                self._toggle_floating(other)
            pane.setParent(self.window(), Qt.WindowType.Window)
            pane.resize(size)
        pane.show()
        if pane.isWindow():
            self._keep_floated()
        self._share_out()
        self._size_panes()

    def _share_out(self) -> None:
        is_apart = self.width() >= ROOM_FOR_BOTH or self.talk.isWindow() or self.work.isWindow()
        if is_apart == bool(self.talk.pages) and self.work.pages:
            return
        apart: dict[str, QWidget] = {"conversation": self.pages["conversation"]} if is_apart else {}
        self.talk.hold(apart)
        self.work.hold({name: page for name, page in self.pages.items() if name not in apart})
        self.work.show_page(self._wanted)
        self.talk.setVisible(is_apart)
        is_asking = not self.asks.isHidden()
        (self.talk if is_apart else self.work).above.addWidget(self.asks)
        self.asks.setVisible(is_asking)
        self._size_panes()
        self._sync()

    def _size_panes(self) -> None:
        if self.count() == 2:
            self.setSizes([3900, 6100])

    def _sync(self) -> None:
        for name, page in self.pages.items():
            pane = self.talk if name in self.talk.pages else self.work
            in_front = name == pane.current
            if page.widget is None:
                if in_front and self._run_id:
                    page.use()
                continue
            if corner := getattr(page.widget, "corner", None):
                if name not in self._holders:
                    self._holders[name] = surface(None, row(corner))
                if pane.corners.indexOf(self._holders[name]) < 0:
                    pane.corners.addWidget(self._holders[name])
                self._holders[name].setVisible(in_front)
            showing = self._showing.get(name)
            # A tab behind keeps this run, and so its place in it, but lets go of any other.
            wanted = self._run_id if in_front or showing == self._run_id else None
            if wanted != showing:
                self._showing[name] = wanted
                page.widget.show_run(wanted)
