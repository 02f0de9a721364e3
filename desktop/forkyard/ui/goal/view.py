"""The selected goal: its graph and what has happened, the diff so far, and the lead's words."""

from functools import partial

from PySide6.QtCore import QPoint, Qt, Signal
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QMenu, QScrollArea, QSplitter, QStackedWidget, QTabBar, QWidget

from forkyard import api
from forkyard.api.goals import GoalSnapshot
from forkyard.api.values.events import GoalEvent, RunEvent, TurnFinished
from forkyard.api.values.goals import GoalStatus, Update, task_named
from forkyard.api.values.projects import backend_names
from forkyard.api.values.runs import RunStatus
from forkyard.ui.context import Context
from forkyard.ui.conversation.chat import Chat
from forkyard.ui.conversation.documents import clock_time
from forkyard.ui.conversation.places import places_of
from forkyard.ui.diff.viewer import DiffViewer
from forkyard.ui.goal.graph import Graph
from forkyard.ui.goal.header import GoalHeader
from forkyard.ui.goal.prompts import Prompts
from forkyard.ui.lazy import Lazy
from forkyard.ui.overview import Overview
from forkyard.ui.panels.agents.asks import ASK_EVENTS, AskQueue
from forkyard.ui.theme import Tone, ui_font
from forkyard.ui.widgets import (
    ElidedLabel,
    EmptyState,
    action,
    clear,
    column,
    divider,
    label,
    named,
    row,
    scrolling,
    set_tooltip,
)
from forkyard.ui.widgets.note import Mark
from forkyard.ui.widgets.wording import for_the_window

UPDATES_SHOWN = 100
_OVER = (GoalStatus.MERGED, GoalStatus.CANCELLED)
_FINISHED = (GoalStatus.APPROVED, GoalStatus.MERGED)
_TASKS, _DIFF = 0, 1
_MARKS: dict[str, tuple[str, Tone]] = {
    "merged": ("git-merge", "good"),
    "good": ("check", "good"),
    "switch": ("arrow-right-left", "muted"),
    "attention": ("circle-alert", "warn"),
}


class GoalView(QWidget):
    command_requested = Signal(object, object)

    def __init__(self, context: Context, overview: Overview) -> None:
        super().__init__()
        self._context, self._overview = context, overview
        self._goal_id = ""
        self._snapshot: GoalSnapshot | None = None
        self._seen: int | None = None  # Where the user had got to when they opened it.
        self._marked = 0
        self._header, self._graph, self._asks = (
            GoalHeader(context),
            Graph(),
            AskQueue(context, wide=True),
        )
        self._asks.setContentsMargins(16, 0, 16, 6)
        self._updates, self._prompts = column(spacing=6), Prompts()
        self._diff = Lazy(lambda: DiffViewer(context))
        self._chat = Chat(
            context, EmptyState("No lead took part", "Write to have it propose a new list.")
        )
        self._chat.composer.set_placeholder("Tell the lead what to change in the list.")
        self._tabs = named(QTabBar(expanding=False, usesScrollButtons=False), "Goal tabs")
        self._stack = QStackedWidget()
        for name, page in (
            ("Tasks", self._tasks_page()),
            ("Diff so far", self._diff),
            ("Conversation", self._chat),
        ):
            self._tabs.addTab(name)
            self._stack.addWidget(page)
        box = column(
            self._header,
            self._asks,
            divider(),
            row(self._tabs, None),
            divider(),
            self._stack,
            spacing=0,
        )
        box.setStretch(5, 1)
        self.setLayout(box)
        self._tabs.currentChanged.connect(self._show_page)
        self._header.command_requested.connect(self.command_requested)
        self._graph.chosen.connect(self._open_task)
        self._graph.menu_requested.connect(self._show_menu)
        context.watch(
            self, (GoalEvent, RunEvent, *ASK_EVENTS, TurnFinished), lambda _: self._load()
        )
        context.ticked.connect(self._tick)
        context.theme_changed.connect(self._load)
        overview.changed.connect(self._load)

    def show_goal(self, goal_id: str) -> None:
        if goal_id != self._goal_id:
            self._goal_id, self._snapshot, self._seen = goal_id, None, None
            self._header.setEnabled(False)
            self._tabs.setCurrentIndex(_TASKS)
            self._context.query(self, "verify", api.merges.verify_goal(goal_id), lambda _: None)
        if (hit := places_of(self._context).waiting) and hit.goal_id == goal_id:
            self._tabs.setCurrentIndex(self._stack.indexOf(self._chat))
        self._load()

    def showEvent(self, event: QShowEvent) -> None:
        self._load()

    def hideEvent(self, event: QHideEvent) -> None:
        if not event.spontaneous():
            self._seen = self._snapshot = None  # Opened again, it chooses its page again.

    def _tasks_page(self) -> QWidget:
        heading = label("Since you last looked", font=ui_font(bold=True))
        updates = named(
            scrolling(column(heading, self._updates, None, margins=(16, 12, 16, 12))), "Updates"
        )
        self._below = QStackedWidget()
        self._below.addWidget(updates)
        self._below.addWidget(self._prompts)
        self._below.setMinimumHeight(90)
        page = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False, handleWidth=1)
        graph = named(QScrollArea(widgetResizable=True), "Tasks")
        graph.setWidget(self._graph)
        page.addWidget(graph)
        page.addWidget(self._below)
        page.setSizes([6600, 3400])
        self._below.currentChanged.connect(
            lambda shows_prompts: page.setSizes([4200, 5800] if shows_prompts else [6600, 3400])
        )
        return page

    def _tick(self) -> None:
        if self._snapshot and self._snapshot.lead in ("starting", "working"):
            self._load()

    def _load(self) -> None:
        if self._goal_id and self.isVisible():
            reading = api.goals.snapshot(self._goal_id, self._seen)
            self._context.query(self, "goal", reading, self._show)

    def _show(self, snapshot: GoalSnapshot) -> None:
        before, self._snapshot, goal = self._snapshot, snapshot, snapshot.progress.goal
        self._seen = goal.seen_seq if self._seen is None else self._seen
        self._header.setEnabled(True)
        self._header.show_snapshot(snapshot, self._overview.facts)
        self._graph.show_progress(snapshot.progress, self._overview.facts)
        self._asks.show_asks(snapshot.asks)
        status, tasks = snapshot.progress.status, snapshot.progress.tasks
        is_proposal = status == GoalStatus.PROPOSED and bool(tasks)
        self._below.setCurrentIndex(int(is_proposal))
        self._prompts.show_tasks(tasks if is_proposal else [])
        self._tabs.setTabText(_DIFF, "Diff" if status in _FINISHED else "Diff so far")
        if not before and status in _FINISHED:
            self._tabs.setCurrentIndex(_DIFF)
        if not before or before.updates != snapshot.updates:
            self._show_updates(snapshot.updates)
        latest = snapshot.updates[-1].seq if snapshot.updates else 0
        if latest > max(goal.seen_seq, self._marked) and self.isActiveWindow():
            self._marked = latest
            self._header.act("Noting what you saw", api.goals.mark_seen)
        self._show_page()

    def _show_updates(self, updates: list[Update]) -> None:
        clear(self._updates)
        for each in updates[: -UPDATES_SHOWN - 1 : -1]:
            words = ElidedLabel(for_the_window(each.text))
            set_tooltip(words, each.text)
            line = row(Mark(*_MARKS[each.tone]), words, None, label(clock_time(each.at), "muted"))
            self._updates.addLayout(line)
        if (more := len(updates) - UPDATES_SHOWN) > 0 or not updates:
            self._updates.addWidget(
                label(f"and {more:,} earlier" if updates else "Nothing new.", "muted")
            )

    def _show_page(self) -> None:
        self._stack.setCurrentIndex(self._tabs.currentIndex())
        if not (snapshot := self._snapshot):
            return
        goal, whole = snapshot.progress.goal, snapshot.progress.whole
        if self._stack.currentWidget() is self._diff:
            viewer, base, tip = self._diff.use(), goal.base_commit, snapshot.tip
            viewer.when_empty = "No changes yet", "Each task shows here once it is merged."
            if whole and whole.base_commit and whole.tree:
                base, tip = whole.base_commit, whole.tree
            viewer.show_trees(snapshot.repository, base, tip or base, keep_place=True)
        elif self._stack.currentWidget() is self._chat:
            self._chat.history.show_seat(snapshot.lead_seat)
            self._chat.write_to(goal.id, partial(api.goals.tell_lead, goal.id))
            self._chat.footer.setVisible(snapshot.progress.status not in _OVER)

    def _open_task(self, name: str) -> None:
        if self._snapshot:
            task = task_named(self._snapshot.progress, name)
            if task.run:
                self._context.open_run(task.run.id)
            elif not task.is_skipped and self._snapshot.progress.status not in _OVER:
                self._header.edit_task(name)

    def _show_menu(self, name: str, place: QPoint) -> None:
        if not self._snapshot:
            return
        task, act = task_named(self._snapshot.progress, name), self._header.act
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        action(menu, "Open its run" if task.run else "Edit…", partial(self._open_task, name))
        if not (task.run or task.is_skipped):
            action(menu, "Drop", partial(act, "Saving", api.goals.replace_task, name, None))
        elif not (task.run and (task.run.is_active or task.run.status == RunStatus.MERGED)):
            action(
                menu,
                "Skip",
                partial(act, "Skipping", api.goals.skip, name),
                enabled=not task.is_skipped,
            )
            menu.addSeparator()
            for backend in backend_names(self._context.settings):
                action(
                    menu,
                    f"Retry with {backend}",
                    partial(act, "Retrying", api.goals.retry, name, backend),
                )
        menu.popup(place)
