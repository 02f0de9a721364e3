"""The view of the run list. In the queue, a run can be dragged to another place."""

from PySide6.QtCore import QPoint, Qt, Signal
from PySide6.QtGui import QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QApplication, QListView

from forkyard.api.values.runs import InboxRow, Section
from forkyard.ui.panels.runs.delegate import MERGE_ALL_WIDTH, ROW_HEIGHT
from forkyard.ui.theme import colours
from forkyard.ui.widgets import PagedModel


class RunList(QListView):
    merge_all_clicked = Signal()
    dropped = Signal(object, object)  # The row, and the one that it now precedes, or None.

    def __init__(self, rows: PagedModel[InboxRow]) -> None:
        super().__init__(uniformItemSizes=True)
        self.is_queue = False
        self._rows = rows
        self._held: tuple[InboxRow, QPoint] | None = None
        self._gap: int | None = None  # Where it would land: 0 is above the first row.
        self.setModel(rows)
        self.setAccessibleName("Runs")
        self.setMouseTracking(True)
        self.setSelectionMode(self.SelectionMode.ExtendedSelection)
        self.setVerticalScrollMode(QListView.ScrollMode.ScrollPerPixel)

    def screenful(self) -> int:
        """The rows in sight, and one more: Qt fetches the next page once it shows the last."""
        return self.viewport().height() // ROW_HEIGHT + 2

    def mousePressEvent(self, event: QMouseEvent) -> None:
        place = event.position().toPoint()
        index = self.indexAt(place)
        is_on_link = place.x() > self.viewport().width() - MERGE_ALL_WIDTH
        if index.isValid() and self._rows.rows[index.row()].section == Section.READY and is_on_link:
            if event.button() == Qt.MouseButton.LeftButton:
                self.merge_all_clicked.emit()
            return
        if self.is_queue and index.isValid() and event.button() == Qt.MouseButton.LeftButton:
            self._held = self._rows.rows[index.row()], place
        super().mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        place = event.position().toPoint()
        if not self._held:
            super().mouseMoveEvent(event)
        elif (place - self._held[1]).manhattanLength() >= QApplication.startDragDistance():
            gap = round((place.y() + self.verticalOffset()) / ROW_HEIGHT)
            self._gap = max(min(gap, len(self._rows.rows)), 0)
            self.viewport().update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        held, gap, self._held, self._gap = self._held, self._gap, None, None
        if held and gap is not None:
            self.dropped.emit(held[0], next(iter(self._rows.rows[gap:]), None))
            self.viewport().update()
        super().mouseReleaseEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if self._gap is not None:
            y = max(self._gap * ROW_HEIGHT - self.verticalOffset() - 1, 0)
            with QPainter(self.viewport()) as painter:
                painter.fillRect(8, y, self.viewport().width() - 16, 2, colours().accent)
