"""The inbox, with its filter."""

from PySide6.QtCore import QItemSelectionModel, QPoint, Qt, QTimer, Signal
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QComboBox, QLineEdit, QMenu, QWidget

from forkyard import api
from forkyard.api.inbox import ARCHIVED, CURRENT, EVERYWHERE, QUEUE, Scope
from forkyard.api.lines import Line
from forkyard.api.looks import conflict_of, line_of, look_of_row
from forkyard.api.values.events import (
    Answered,
    Asked,
    AskWithdrawn,
    GoalEvent,
    RunEvent,
    RunImported,
    TurnFinished,
)
from forkyard.api.values.runs import InboxRow, Run, offers_for
from forkyard.ui.context import Context
from forkyard.ui.overview import Overview
from forkyard.ui.panels.runs.delegate import RunDelegate
from forkyard.ui.panels.runs.several import SeveralRuns, merge_all
from forkyard.ui.panels.runs.view import RunList
from forkyard.ui.run.offers import fill_menu
from forkyard.ui.theme import ui_font
from forkyard.ui.widgets import Column, EmptyState, PagedModel, column, named

AGE_TICKS = 30
TYPING_PAUSE_MS = 250
_NO_RUNS = ("No runs yet", "Give an agent a task with New run. Each run shows here with its state.")
WHEN_EMPTY = {
    CURRENT: _NO_RUNS,
    EVERYWHERE: _NO_RUNS,
    QUEUE: (
        "Nothing is queued",
        "Runs that wait for a free slot show here, in the order they start. Drag one to move it.",
    ),
    ARCHIVED: (
        "Nothing is archived",
        "Right-click a finished run and choose Archive to move it here.",
    ),
}
_WITH_FOCUS = Qt.ShortcutContext.WidgetShortcut


class RunsPanel(QWidget):
    command_requested = Signal(object, object)  # A Command, and the run.

    def __init__(self, context: Context, overview: Overview) -> None:
        super().__init__()
        self._context, self._overview = context, overview
        self._selected, self._ticks = "", 0
        self.corner = named(QComboBox(), "Runs to list")
        self.corner.setProperty("flat", True)
        self.corner.setFont(ui_font(12))
        self.corner.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.corner.addItems(list(WHEN_EMPTY))
        self.corner.view().setMinimumWidth(130)
        self.filter = QLineEdit(placeholderText="Filter runs", clearButtonEnabled=True)
        self.filter.setAccessibleName("Filter runs")
        described = Column("Run", self._describe, tip=self._explain)
        self.rows: PagedModel[InboxRow] = PagedModel(context, [described], lambda x: x.key, self)
        self.view = RunList(self.rows)
        self.setFocusProxy(self.view)
        self._delegate = RunDelegate(
            self.view, self._line_at, lambda at: self.rows.rows[at].section
        )
        self._folded = frozenset(context.saved.get("folded", "").split(","))
        self.view.setItemDelegate(self._delegate)
        self._several = SeveralRuns(context, overview)
        self.view.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self._typing_pause = QTimer(self, singleShot=True, interval=TYPING_PAUSE_MS)
        self._has_first_screen_only = False
        self._empty = EmptyState("")
        self.view.viewport().setLayout(column(self._empty))
        self.setLayout(
            column(column(self.filter, margins=(10, 8, 10, 0)), self.view, self._several, spacing=4)
        )
        self._connect()
        self._list()

    def step(self, by: int) -> None:
        """Open the run or goal that is `by` rows further down."""
        items = [item for item in self.rows.rows if not item.section]
        keys = [item.key for item in items]
        wanted = keys.index(self._selected) + by if self._selected in keys else 0
        if 0 <= wanted < len(items):
            self._open(items[wanted])

    def listed(self, run_id: str) -> Run | None:
        position = self.rows.position_of(run_id)
        return None if position is None else self.rows.rows[position].run

    def _connect(self) -> None:
        context = self._context
        self.corner.currentIndexChanged.connect(lambda: self._list())
        self.filter.textChanged.connect(lambda: self._list())
        self.filter.returnPressed.connect(self._enter_list)
        for key, handler in (("Down", self._enter_list), ("Escape", self.filter.clear)):
            QShortcut(QKeySequence(key), self.filter, handler).setContext(_WITH_FOCUS)
        self._typing_pause.timeout.connect(self._load_the_rest)
        self.view.clicked.connect(self._open_again)
        self.view.activated.connect(self._open_again)
        self.view.merge_all_clicked.connect(self._merge_all)
        self.view.dropped.connect(self._move)
        self.view.selectionModel().selectionChanged.connect(self._open_selected)
        self.view.customContextMenuRequested.connect(self._show_menu)
        self.rows.loaded.connect(self._show_loaded)
        self._overview.changed.connect(self._repaint)
        context.project_changed.connect(self._list)
        context.run_selected.connect(self._follow)
        context.ticked.connect(self._tick)
        context.watch(
            self,
            # A goal's row has its cost, which the lead's turn changes too.
            (RunEvent, RunImported, GoalEvent, Asked, Answered, AskWithdrawn, TurnFinished),
            lambda _: self.rows.refresh(),
        )

    def _list(self, *, to_top: bool = True) -> None:
        project = self._context.project
        scope = Scope(
            self.corner.currentText(),
            project.id if project else None,
            self.filter.text(),
            self._folded,
        )
        self.corner.setFixedWidth(self.corner.fontMetrics().horizontalAdvance(scope.name) + 38)
        self.view.setUniformItemSizes(not scope.is_inbox)
        self.view.is_queue = scope.name == QUEUE
        if to_top:
            self.view.scrollToTop()
        # A keystroke loads only what is in sight, so its time does not depend on the matches.
        self._has_first_screen_only = bool(scope.search)
        self._typing_pause.stop()
        self.rows.set_fetch(
            lambda page: api.inbox.page(scope, page.offset, page.limit, page.after),
            self.view.screenful() if scope.search else None,
        )

    def _load_the_rest(self) -> None:
        self._has_first_screen_only = False
        self.rows.fetchMore()

    def _show_loaded(self) -> None:
        if self._has_first_screen_only and not self._typing_pause.isActive():
            self._typing_pause.start()
        if self.filter.text().strip():
            self._empty.set_text(
                "No run matches", "Try a word of the prompt, an author or a status."
            )
        else:
            self._empty.set_text(*WHEN_EMPTY[self.corner.currentText()])
        self._empty.setVisible(not self.rows.rows)
        # The selected run may come in with a later page, and must not pull the list to it.
        self.view.setAutoScroll(not self.filter.text())
        if not self._chosen():
            self._mark_selected()
        self.view.setAutoScroll(True)
        self._show_several()

    def _follow(self, run_id: str) -> None:
        self._selected = run_id
        self._mark_selected()

    def _mark_selected(self) -> None:
        position, selection = self.rows.position_of(self._selected), self.view.selectionModel()
        if position is None:
            if len(self._chosen()) == 1 and not self._chosen()[0].section:
                selection.clearSelection()
        elif not selection.isSelected(index := self.rows.index(position, 0)):
            selection.setCurrentIndex(index, QItemSelectionModel.SelectionFlag.ClearAndSelect)

    def _chosen(self) -> list[InboxRow]:
        places = sorted(index.row() for index in self.view.selectionModel().selectedIndexes())
        return [self.rows.rows[place] for place in places]

    def _show_several(self) -> None:
        self._several.show_runs([item.run for item in self._chosen() if item.run])

    def _open(self, item: InboxRow) -> None:
        if item.section:
            self._folded ^= {item.section}
            self._context.saved.set("folded", ",".join(sorted(self._folded)))
            self._list(to_top=False)
        elif item.run:
            self._context.open_run(item.key)
        else:
            self._context.open_goal(item.key)

    def _open_selected(self) -> None:
        self._show_several()
        match self._chosen():
            case [item] if not item.section and item.key != self._selected:
                self._open(item)

    def _open_again(self) -> None:
        # The selected run's race may be in front of it.
        if len(chosen := self._chosen()) == 1:
            self._open(chosen[0])

    def _merge_all(self) -> None:
        merge_all(self._context, everywhere=self.corner.currentText() == EVERYWHERE)

    def _move(self, item: InboxRow, before: InboxRow | None) -> None:
        moving = api.runs.move(item.key, before.key if before else None)
        self._context.act("Reordering the queue", moving)

    def _enter_list(self) -> None:
        self.view.setFocus()
        if self.rows.rows:
            first = self.rows.index(
                1 if self.rows.rows[0].section and len(self.rows.rows) > 1 else 0, 0
            )
            flags = QItemSelectionModel.SelectionFlag.ClearAndSelect
            self.view.selectionModel().setCurrentIndex(first, flags)

    def _show_menu(self, place: QPoint) -> None:
        if not (runs := [item.run for item in self._chosen() if item.run]):
            return
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        if len(runs) > 1:
            self._several.fill_menu(menu)
        else:
            offers = offers_for(runs[0], self._overview.facts)
            fill_menu(menu, runs[0], offers.all, self.command_requested.emit)
        menu.popup(self.view.viewport().mapToGlobal(place))

    def _line_at(self, at: int) -> Line:
        now = self._context.core.now()
        return line_of(self.rows.rows[at], self._overview.facts, self._folded, now)

    def _describe(self, item: InboxRow) -> str:
        return f"{item.title}: {look_of_row(item, self._overview.facts).words}"

    def _explain(self, item: InboxRow) -> str:
        facts, run = self._overview.facts, item.run
        lines = [item.title, item.project, look_of_row(item, facts).words]
        if run:
            lines += [facts.holds.get(run.id, ""), conflict_of(run, facts)]
            lines += ["Part of a race."] if run.race else []
            lines += ["Not read yet."] if run.is_unread else []
        return "" if item.section else "\n".join(filter(None, lines))

    def _tick(self) -> None:
        self._ticks += 1
        if self._ticks % AGE_TICKS == 0:
            self._repaint()

    def _repaint(self) -> None:
        self.view.viewport().update()
