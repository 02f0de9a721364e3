"""A table model that loads its rows a page at a time, off the UI thread."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from PySide6.QtCore import (
    QAbstractTableModel,
    QModelIndex,
    QObject,
    QPersistentModelIndex,
    Qt,
    Signal,
)

from forkyard.api.requests import Call
from forkyard.system.text import printable
from forkyard.ui.theme import Tone, colours
from forkyard.ui.widgets.labels import tooltip

if TYPE_CHECKING:
    from PySide6.QtGui import QIcon

    from forkyard.ui.context import Context

Row = TypeVar("Row")
Index = QModelIndex | QPersistentModelIndex
Role = Qt.ItemDataRole
ROOT = QModelIndex()
PAGE_SIZE = 100
CELL_LIMIT = 500


@dataclass(frozen=True)
class Page(Generic[Row]):
    """Which rows to fetch: `limit` of them, from `offset` or, quicker, past the row `after`."""

    offset: int
    limit: int
    after: Row | None = None


@dataclass(frozen=True)
class Column(Generic[Row]):
    title: str
    text: Callable[[Row], str]
    width: int | None = None  # With none, it shares the room that is left.
    right: bool = False
    tone: Callable[[Row], Tone] | None = None
    tip: Callable[[Row], str] | None = None
    icon: Callable[[Row], "QIcon | None"] | None = None

    @property
    def alignment(self) -> Qt.AlignmentFlag:
        side = Qt.AlignmentFlag.AlignRight if self.right else Qt.AlignmentFlag.AlignLeft
        return side | Qt.AlignmentFlag.AlignVCenter


class PagedModel(QAbstractTableModel, Generic[Row]):
    loaded = Signal()

    def __init__(
        self,
        context: "Context",
        columns: Sequence[Column[Row]],
        key: Callable[[Row], Hashable],
        parent: QObject | None = None,
    ) -> None:
        super().__init__(parent)
        self.columns = columns
        self.rows: list[Row] = []
        self._context, self._key = context, key
        self._fetch: Callable[[Page[Row]], Call[Sequence[Row]]] | None = None
        self._wanted = PAGE_SIZE
        self._more = self._loading = False

    def set_fetch(
        self, fetch: Callable[[Page[Row]], Call[Sequence[Row]]], first: int | None = None
    ) -> None:
        """Show another query, at `first` so many rows of it."""
        self._fetch, self._wanted = fetch, first or PAGE_SIZE
        self.refresh()

    def refresh(self) -> None:
        """Load the rows again. The selection stays with its rows."""
        self._load(Page(0, self._wanted))

    def set_rows(self, rows: Sequence[Row]) -> None:
        """Show rows that are at hand."""
        old, new = self.rows, list(rows)
        if len(new) > len(old):
            self._append(new[len(old) :])
        if new != self.rows:
            self._rearrange(old, new)
        self.loaded.emit()

    def position_of(self, key: Hashable) -> int | None:
        return next((n for n, each in enumerate(self.rows) if self._key(each) == key), None)

    def rowCount(self, parent: Index = ROOT) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def columnCount(self, parent: Index = ROOT) -> int:
        return 0 if parent.isValid() else len(self.columns)

    def canFetchMore(self, parent: Index = ROOT) -> bool:
        return self._more and not parent.isValid()

    def fetchMore(self, parent: Index = ROOT) -> None:
        if self.canFetchMore(parent):
            self._wanted = len(self.rows) + PAGE_SIZE
            if not self._loading:
                self._load(Page(len(self.rows), PAGE_SIZE, self.rows[-1]))

    def data(self, index: Index, role: int = Role.DisplayRole) -> Any:
        if not index.isValid():
            return None
        item, column = self.rows[index.row()], self.columns[index.column()]
        if role in (_DISPLAY, _ACCESSIBLE):
            return printable(column.text(item)[:CELL_LIMIT]).replace("\n", " ")
        if role == _ALIGNMENT:
            return column.alignment
        if role == _FOREGROUND and column.tone:
            return colours().of(column.tone(item))
        if role == _DECORATION and column.icon:
            return column.icon(item)
        return tooltip((column.tip or column.text)(item)) if role == _TOOLTIP else None

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        if orientation != Qt.Orientation.Horizontal:
            return None
        if role == _ALIGNMENT:
            return self.columns[section].alignment
        return self.columns[section].title if role == _DISPLAY else None

    def _load(self, page: Page[Row]) -> None:
        def show(rows: Sequence[Row]) -> None:
            self._loading, self._more = False, len(rows) >= page.limit
            kept = self.rows[: page.offset]
            known = set(map(self._key, kept))
            self.set_rows([*kept, *(each for each in rows if self._key(each) not in known)])

        def failed(error: Exception) -> None:
            self._loading = False
            self._context.report(error)

        if fetch := self._fetch:
            self._loading = True
            self._context.query(self, "rows", fetch(page), show, failed)

    def _append(self, rows: list[Row]) -> None:
        self.beginInsertRows(ROOT, len(self.rows), len(self.rows) + len(rows) - 1)
        self.rows = [*self.rows, *rows]
        self.endInsertRows()

    def _rearrange(self, old: list[Row], new: list[Row]) -> None:
        self.layoutAboutToBeChanged.emit()
        positions = {self._key(each): n for n, each in enumerate(new)}
        before, self.rows = self.rows, new + self.rows[len(new) :]
        for index in self.persistentIndexList():
            moved = positions.get(self._key(before[index.row()]))
            self.changePersistentIndex(
                index, ROOT if moved is None else self.index(moved, index.column())
            )
        self.layoutChanged.emit()
        if len(new) < len(old):
            self.beginRemoveRows(ROOT, len(new), len(old) - 1)
            self.rows = new
            self.endRemoveRows()


# Looked up once: data() is called for every role of every cell that is painted.
_DISPLAY, _ACCESSIBLE = int(Role.DisplayRole), int(Role.AccessibleTextRole)
_ALIGNMENT, _FOREGROUND = int(Role.TextAlignmentRole), int(Role.ForegroundRole)
_DECORATION, _TOOLTIP = int(Role.DecorationRole), int(Role.ToolTipRole)
