"""A run's tabs. Only the one in front is made, and only it follows the run."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QEvent, Qt
from PySide6.QtWidgets import QBoxLayout, QStackedWidget, QTabBar, QWidget

from forkyard.runs.records import Run
from forkyard.runs.status import Reason, RunStatus
from forkyard.ui.context import Context
from forkyard.ui.conversation.tab import ConversationTab
from forkyard.ui.diff.tab import DiffTab
from forkyard.ui.gate.checks import ChecksTab
from forkyard.ui.gate.review import ReviewTab
from forkyard.ui.lazy import Lazy
from forkyard.ui.run.details import DetailsTab
from forkyard.ui.widgets import column, divider, named, row, surface

RunTab = DiffTab | ConversationTab | ChecksTab | ReviewTab | DetailsTab
TABS: dict[str, Callable[[Context], RunTab]] = {
    "diff": DiffTab,
    "conversation": ConversationTab,
    "checks": ChecksTab,
    "review": ReviewTab,
    "details": DetailsTab,
}


def best_tab(run: Run) -> str:
    """Where the user would look first."""
    if run.reason in (Reason.CHECKS_FAILED, Reason.SETUP_FAILED):
        return "checks"
    if run.reason in (Reason.REVIEW_REJECTED, Reason.NO_VERDICT):
        return "review"
    return (
        "diff"
        if run.files and not run.is_active and run.status != RunStatus.ANSWERED
        else "conversation"
    )


class Tabs(QWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self.pages = {name: Lazy(partial(make, context)) for name, make in TABS.items()}
        self.bar = named(QTabBar(expanding=False, usesScrollButtons=False), "Run tabs")
        self._run_id: str | None = None
        self._showing: dict[str, str | None] = {}
        self._holders: dict[QWidget, QWidget] = {}  # Each page's controls, beside the tabs.
        self._stack = QStackedWidget()
        for name, page in self.pages.items():
            self.bar.addTab(name.capitalize())
            self._stack.addWidget(page)
            page.made.connect(self._adopt)
        self.bar.currentChanged.connect(self._sync)
        self._corners = row(margins=(0, 0, 10, 0))
        self._top = row(row(self.bar, None), self._corners, spacing=0)
        self._corners.setAlignment(Qt.AlignmentFlag.AlignRight)
        self.setLayout(column(self._top, divider(), self._stack, spacing=0))

    @property
    def current(self) -> str:
        return list(TABS)[self.bar.currentIndex()]

    def show_run(self, run_id: str | None, tab: str | None = None) -> None:
        self._run_id = run_id
        if tab:
            self.bar.setCurrentIndex(list(TABS).index(tab))
        self._sync()

    def event(self, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Resize, QEvent.Type.LayoutRequest):
            # In a narrow window the page's controls go above the tabs, rather than over them.
            fits = self.bar.sizeHint().width() + self._corners.sizeHint().width() <= self.width()
            ways = QBoxLayout.Direction
            self._top.setDirection(ways.LeftToRight if fits else ways.BottomToTop)
            self._top.setStretch(0, int(fits))
        return super().event(event)

    def _adopt(self, page: QWidget) -> None:
        if corner := getattr(page, "corner", None):
            self._holders[page] = surface(None, row(corner))
            self._corners.addWidget(self._holders[page])
        self._sync()

    def _sync(self) -> None:
        self._stack.setCurrentIndex(self.bar.currentIndex())
        for name, page in self.pages.items():
            in_front = name == self.current
            if page.widget is None:
                if in_front and self._run_id:
                    page.use()
                continue
            if holder := self._holders.get(page.widget):
                holder.setVisible(in_front)
            showing = self._showing.get(name)
            # A tab behind keeps this run, and so its place in it, but lets go of any other.
            wanted = self._run_id if in_front or showing == self._run_id else None
            if wanted != showing:
                self._showing[name] = wanted
                page.widget.show_run(wanted)
