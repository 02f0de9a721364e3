"""The list of runs, with its filter."""

from PySide6.QtCore import QItemSelectionModel, QPoint, Qt, QTimer, Signal
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QComboBox, QLineEdit, QMenu, QWidget

from forkyard.importers.ostraka.events import RunImported
from forkyard.runs.commands.table import offers_for
from forkyard.runs.events import RunEvent
from forkyard.runs.queue.dispatch import move_in_queue
from forkyard.runs.records import Run
from forkyard.ui.context import Context
from forkyard.ui.overview import Overview
from forkyard.ui.panels.runs.delegate import RunDelegate
from forkyard.ui.panels.runs.scopes import QUEUE, WHEN_EMPTY, Scope
from forkyard.ui.panels.runs.view import RunList
from forkyard.ui.run.looks import conflict_of, look_of
from forkyard.ui.run.offers import fill_menu
from forkyard.ui.theme import ui_font
from forkyard.ui.widgets import Column, EmptyState, PagedModel, column, named

AGE_TICKS = 30
TYPING_PAUSE_MS = 250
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
        self.rows: PagedModel[Run] = PagedModel(context, [described], lambda run: run.id, self)
        self.view = RunList(self.rows)
        self.setFocusProxy(self.view)
        self.view.setItemDelegate(RunDelegate(self.view, context, self.rows, overview))
        self.view.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self._typing_pause = QTimer(self, singleShot=True, interval=TYPING_PAUSE_MS)
        self._has_first_screen_only = False
        self._empty = EmptyState("")
        self.view.viewport().setLayout(column(self._empty))
        self.setLayout(column(column(self.filter, margins=(12, 10, 12, 0)), self.view))
        self._connect()
        self._list()

    def step(self, by: int) -> None:
        """Open the run that is `by` rows further down."""
        position = self.rows.position_of(self._selected)
        wanted = 0 if position is None else position + by
        if 0 <= wanted < len(self.rows.rows):
            self._context.open_run(self.rows.rows[wanted].id)

    def _connect(self) -> None:
        context = self._context
        self.corner.currentIndexChanged.connect(self._list)
        self.filter.textChanged.connect(self._list)
        self.filter.returnPressed.connect(self._enter_list)
        for key, handler in (("Down", self._enter_list), ("Escape", self.filter.clear)):
            QShortcut(QKeySequence(key), self.filter, handler).setContext(_WITH_FOCUS)
        self._typing_pause.timeout.connect(self._load_the_rest)
        self.view.clicked.connect(self._open_again)
        self.view.activated.connect(self._open_again)
        self.view.dropped.connect(self._move)
        self.view.selectionModel().selectionChanged.connect(self._open_selected)
        self.view.customContextMenuRequested.connect(self._show_menu)
        self.rows.loaded.connect(self._show_loaded)
        self._overview.changed.connect(self._repaint)
        context.project_changed.connect(self._list)
        context.run_selected.connect(self._follow)
        context.ticked.connect(self._tick)
        context.watch(self, (RunEvent, RunImported), lambda _: self.rows.refresh())

    def _list(self) -> None:
        project = self._context.project
        scope = Scope(
            self.corner.currentText(), project.id if project else None, self.filter.text()
        )
        self.corner.setFixedWidth(self.corner.fontMetrics().horizontalAdvance(scope.name) + 38)
        self.view.is_queue = scope.name == QUEUE
        self.view.scrollToTop()
        # A keystroke loads only what is in sight, so its time does not depend on the matches.
        self._has_first_screen_only = bool(scope.search)
        self._typing_pause.stop()
        self.rows.set_fetch(scope.fetch, self.view.screenful() if scope.search else None)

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
        self._mark_selected()
        self.view.setAutoScroll(True)

    def _follow(self, run_id: str) -> None:
        self._selected = run_id
        self._mark_selected()

    def _mark_selected(self) -> None:
        position, selection = self.rows.position_of(self._selected), self.view.selectionModel()
        if position is None:
            selection.clearSelection()
        elif not selection.isSelected(index := self.rows.index(position, 0)):
            selection.setCurrentIndex(index, QItemSelectionModel.SelectionFlag.ClearAndSelect)

    def _current(self) -> Run | None:
        selected = self.view.selectionModel().selectedIndexes()
        return self.rows.rows[selected[0].row()] if selected else None

    def _open_selected(self) -> None:
        if (run := self._current()) and run.id != self._selected:
            self._context.open_run(run.id)

    def _open_again(self) -> None:
        # The selected run's race may be in front of it.
        if run := self._current():
            self._context.open_run(run.id)

    def _move(self, run: Run, before: Run | None) -> None:
        def move() -> None:
            move_in_queue(self._context.ledger, run.id, before.id if before else None)

        self._context.act("Reordering the queue", move)

    def _enter_list(self) -> None:
        self.view.setFocus()
        if self.rows.rows:
            first = self.rows.index(0, 0)
            flags = QItemSelectionModel.SelectionFlag.ClearAndSelect
            self.view.selectionModel().setCurrentIndex(first, flags)

    def _show_menu(self, place: QPoint) -> None:
        index = self.view.indexAt(place)
        if run := self._current() or (self.rows.rows[index.row()] if index.isValid() else None):
            menu = QMenu(self)
            menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
            offers = offers_for(run, self._overview.facts)
            fill_menu(menu, run, offers.all, self.command_requested.emit)
            menu.popup(self.view.viewport().mapToGlobal(place))

    def _describe(self, run: Run) -> str:
        return f"{run.title}: {look_of(run, self._overview.facts).words}"

    def _explain(self, run: Run) -> str:
        facts = self._overview.facts
        extras = (facts.holds.get(run.id), conflict_of(run, facts), run.race and "Part of a race.")
        return "\n".join(filter(None, (run.title, look_of(run, facts).words, *extras)))

    def _tick(self) -> None:
        self._ticks += 1
        if self._ticks % AGE_TICKS == 0:
            self._repaint()

    def _repaint(self) -> None:
        self.view.viewport().update()
