"""The changed files as a tree. It is a table inside: Qt's tree and list views visit every row."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

from PySide6.QtCore import QAbstractListModel, QModelIndex, QPersistentModelIndex, QRect, Qt, Signal
from PySide6.QtGui import QFontMetrics, QKeyEvent, QPainter
from PySide6.QtWidgets import (
    QHeaderView,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableView,
)

from forkyard.diffs.model import Card
from forkyard.diffs.reader import Contents
from forkyard.ui.diff import wording
from forkyard.ui.diff.feed import NOTHING
from forkyard.ui.diff.painting.frame_painter import counts, paint_icon, width_of, write
from forkyard.ui.theme import colours, ui_font
from forkyard.ui.widgets import tooltip

Index = QModelIndex | QPersistentModelIndex
_ROOT = QModelIndex()
_INDENT = 12


class _Model(QAbstractListModel):
    def __init__(self, parent: QTableView) -> None:
        super().__init__(parent)
        self.contents = NOTHING
        self.closed: set[str] = set()
        self.entries, self.row_of_file = NOTHING.outline
        self.comments: Counter[str] = Counter()

    def refill(self, contents: Contents) -> None:
        self.beginResetModel()
        self.contents = contents
        self.entries, self.row_of_file = contents.outline.without(self.closed)
        self.endResetModel()

    def rowCount(self, parent: Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.entries)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        entry = self.entries[index.row()]
        if role == Qt.ItemDataRole.AccessibleTextRole and entry.file >= 0:
            return wording.summary(self.contents.files[entry.file], self.comments[entry.path])
        if role == Qt.ItemDataRole.ToolTipRole:
            guide = self.contents.files[entry.file].guide if entry.file >= 0 else None
            return tooltip("\n".join(filter(None, (wording.shown_name(entry.path), guide))))
        return wording.shown_name(entry.name) if role == Qt.ItemDataRole.DisplayRole else None


class _Delegate(QStyledItemDelegate):
    def __init__(self, model: _Model, is_viewed: Callable[[int], bool]) -> None:
        super().__init__(model)
        self._model, self._is_viewed = model, is_viewed

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        theme, entry, area = colours(), self._model.entries[index.row()], QRect(option.rect)
        painter.save()
        if option.state & QStyle.StateFlag.State_Selected:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            has_focus = option.state & QStyle.StateFlag.State_HasFocus
            painter.setPen(theme.accent if has_focus else theme.selected)
            painter.setBrush(theme.selected)
            painter.drawRoundedRect(area.toRectF().adjusted(4.5, 1.5, -4.5, -1.5), 5, 5)
        left = 10 + min(entry.depth * _INDENT, area.width() // 3)
        numbers, colour = [], theme.muted
        if entry.file < 0:
            name = "chevron-right" if entry.path in self._model.closed else "chevron-down"
            paint_icon(painter, name, theme.faint, left, area)
        else:
            file, viewed = self._model.contents.files[entry.file], self._is_viewed(entry.file)
            numbers = counts(file)
            colour = theme.muted if viewed or file.generated else theme.text
            state = theme.good if not file.old.mode else theme.faint if file.new.mode else theme.bad
            name = "check" if viewed else "image" if file.is_image else "file"
            paint_icon(painter, name, theme.accent if viewed else state, left, area)
        split = area.right() - 6 - width_of(numbers, ui_font(11), 4)
        room = split - left - 24
        if self._model.comments[entry.path]:
            room -= 18
            paint_icon(painter, "message-square", theme.muted, split - 19, area)
        text = QFontMetrics(ui_font(12)).elidedText(
            index.data(), Qt.TextElideMode.ElideMiddle, room
        )
        write(painter, area.adjusted(left + 19, 0, 0, 0), [(text, colour)], ui_font(12), 0)
        write(painter, area.adjusted(split, 0, 0, 0), numbers, ui_font(11), 4)
        painter.restore()


class FileTree(QTableView):
    chosen = Signal(int)
    opened = Signal()

    def __init__(self, is_viewed: Callable[[int], bool]) -> None:
        super().__init__()
        self.setAccessibleName("Changed files")
        self._model = _Model(self)
        self._following = False
        self.setModel(self._model)
        self.setItemDelegate(_Delegate(self._model, is_viewed))
        self.setShowGrid(False)
        self.setTabKeyNavigation(False)
        self.setMinimumWidth(140)
        self.setSelectionMode(self.SelectionMode.SingleSelection)
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.horizontalHeader().hide()
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.verticalHeader().setDefaultSectionSize(26)
        self.verticalHeader().hide()
        self.clicked.connect(self._activate)

    def show_contents(self, contents: Contents, cards: Iterable[Card] = ()) -> None:
        self._model.comments = Counter(card.spot.path for card in cards)
        if contents is not self._model.contents:
            self._model.refill(contents)
        self.viewport().update()

    def follow(self, file: int) -> None:
        """Select the file that the diff has scrolled to."""
        at = self._model.row_of_file.get(file) if file >= 0 else None
        if at is not None and at != self.currentIndex().row() and not self.hasFocus():
            self._select(at)

    def currentChanged(self, current: Index, previous: Index) -> None:
        super().currentChanged(current, previous)
        if current.isValid() and not self._following:
            self.chosen.emit(self._model.entries[current.row()].file)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        index = self.currentIndex()
        if not index.isValid():
            super().keyPressEvent(event)
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._activate(index)
        elif event.key() in (Qt.Key.Key_Left, Qt.Key.Key_Right):
            self._set_closed(index.row(), event.key() == Qt.Key.Key_Left)
        else:
            super().keyPressEvent(event)

    def _activate(self, index: QModelIndex) -> None:
        entry = self._model.entries[index.row()]
        if entry.file >= 0:
            self.chosen.emit(entry.file)
            self.opened.emit()
        else:
            self._set_closed(index.row(), entry.path not in self._model.closed)

    def _set_closed(self, at: int, closed: bool) -> None:
        if (entry := self._model.entries[at]).file < 0:
            (self._model.closed.add if closed else self._model.closed.discard)(entry.path)
            self._model.refill(self._model.contents)
            self._select(at)

    def _select(self, at: int) -> None:
        self._following = True
        self.setCurrentIndex(self._model.index(at))
        self._following = False
