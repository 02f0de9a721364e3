"""The view of a PagedModel."""

from typing import Generic

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QContextMenuEvent, QResizeEvent
from PySide6.QtWidgets import QHeaderView, QTableView, QWidget

from forkyard.ui.widgets.layouts import column
from forkyard.ui.widgets.paged import PagedModel, Row

ROW_HEIGHT = 30
NARROWEST_COLUMN = 110


class Table(QTableView, Generic[Row]):
    hides_what_does_not_fit = False
    chosen = Signal(object)  # The row that the user moved to.
    opened = Signal(object)  # By a double click, or Enter.
    menu_requested = Signal(object, object)  # The row, and where on the screen.

    def __init__(
        self, rows: PagedModel[Row], name: str, empty: QWidget | None = None, *, header: bool = True
    ) -> None:
        """`name` is the accessible name. `empty` shows while the model has no rows."""
        super().__init__()
        self.rows, self._empty, self._has_header = rows, empty, header
        if rows.parent() is None:
            rows.setParent(self)
        self.setModel(rows)
        self.setAccessibleName(name)
        self.setShowGrid(False)
        self.setWordWrap(False)
        self.setTabKeyNavigation(False)
        self.setSelectionBehavior(self.SelectionBehavior.SelectRows)
        self.setSelectionMode(self.SelectionMode.SingleSelection)
        self.setHorizontalScrollMode(self.ScrollMode.ScrollPerPixel)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(ROW_HEIGHT)
        titles = self.horizontalHeader()
        titles.setVisible(header)
        titles.setHighlightSections(False)
        for number, each in enumerate(rows.columns):
            if each.width is None:
                titles.setSectionResizeMode(number, QHeaderView.ResizeMode.Stretch)
            else:
                titles.resizeSection(number, each.width)
        self.selectionModel().selectionChanged.connect(self._emit_chosen)
        self.activated.connect(self._emit_opened)
        if empty:
            self.viewport().setLayout(column(empty))
            empty.hide()
            rows.loaded.connect(self._show_if_empty)

    def current(self) -> Row | None:
        selected = self.selectionModel().selectedIndexes()
        return self.rows.rows[selected[0].row()] if selected else None

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if self.hides_what_does_not_fit:
            columns = self.rows.columns
            room = self.width() - self.verticalScrollBar().sizeHint().width()
            room -= NARROWEST_COLUMN * sum(each.width is None for each in columns)
            for number, each in enumerate(columns):
                room -= each.width or 0
                self.setColumnHidden(number, room < 0 and bool(number and each.width))

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        place = event.globalPos()
        if event.reason() == QContextMenuEvent.Reason.Keyboard:
            place = self.viewport().mapToGlobal(self.visualRect(self.currentIndex()).center())
        elif (index := self.indexAt(event.pos())).isValid():
            self.selectRow(index.row())
        else:
            return
        if (current := self.current()) is not None:
            self.menu_requested.emit(current, place)

    def _emit_chosen(self) -> None:
        if (current := self.current()) is not None:
            self.chosen.emit(current)

    def _emit_opened(self) -> None:
        if (current := self.current()) is not None:
            self.opened.emit(current)

    def _show_if_empty(self) -> None:
        if self._empty:
            nothing, policy = not self.rows.rows, Qt.ScrollBarPolicy
            self._empty.setVisible(nothing)
            self.horizontalHeader().setVisible(self._has_header and not nothing)
            self.setHorizontalScrollBarPolicy(
                policy.ScrollBarAlwaysOff if nothing else policy.ScrollBarAsNeeded
            )
