"""The pop-up that finds a run's file, by a fuzzy name or by the text in it."""

import re
import threading
from functools import partial

from PySide6.QtCore import QPoint, Qt, QTimer
from PySide6.QtGui import QHideEvent, QKeyEvent
from PySide6.QtWidgets import QApplication, QDialog, QLayout, QLineEdit, QTabBar, QWidget

from forkyard import api
from forkyard.api.run_diff import ALL, State
from forkyard.api.values.runs import Change
from forkyard.diffs.files.searching import MOST_HITS, Hit
from forkyard.system.errors import explain
from forkyard.ui.background.activity import StoppedError
from forkyard.ui.context import Context
from forkyard.ui.diff.jumps import FileJump, show_file
from forkyard.ui.diff.lane import Lane
from forkyard.ui.diff.wording import shown_name
from forkyard.ui.theme import ui_font
from forkyard.ui.widgets import (
    Column,
    EmptyState,
    PagedModel,
    Table,
    column,
    divider,
    label,
    named,
    row,
    surface,
)
from forkyard.ui.widgets.table import ROW_HEIGHT

NAMES, TEXT = 0, 1
_WIDTH, _ROWS_IN_SIGHT, _ROWS_WHEN_EMPTY = 760, 12, 3
_TYPING_PAUSE_MS, _IDLE_MS = 150, 120_000
_MOVES = (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_PageUp, Qt.Key.Key_PageDown)
_PROMPTS = "Go to a file, or to name:line", "Search the text of all files"
_WITH_LINE = re.compile(r"(.*?)(?::(\d{0,9})(?::\d*)?)?")
_IN_FULL = "For one in a folder that git ignores, type its whole path."
_LEFT_OUT = "Files that git ignores are left out."


def _name(hit: Hit) -> str:
    return shown_name(hit.path.rpartition("/")[2]) + (f":{hit.line}" if hit.line else "")


_COLUMNS: list[Column[Hit]] = [
    Column("File", _name, 220, tip=lambda hit: hit.path),
    Column("Text", lambda hit: hit.excerpt),
    Column("Folder", lambda hit: shown_name(hit.path.rpartition("/")[0]), tone=lambda _: "muted"),
]


def find_file(context: Context, parent: QWidget, run_id: str, mode: int = NAMES) -> None:
    """A window keeps one Finder, and with it the list of names and the last search."""
    window = parent.window()
    direct = Qt.FindChildOption.FindDirectChildrenOnly
    (window.findChild(Finder, options=direct) or Finder(window, context)).begin(run_id, mode)


class Finder(QDialog):
    def __init__(self, parent: QWidget, context: Context) -> None:
        super().__init__(parent, Qt.WindowType.Popup)
        self.setAccessibleName("Find a file")
        self._context, self._lane = context, Lane(context, self)
        self._run_id = self._searched = ""
        self._files: Change | None = None
        self._ignored: list[str] | None = None
        self._picked: Hit | None = None
        self._is_fresh = self._is_waiting = self._goes_when_found = False
        self._superseded = threading.Event()
        self.field = named(QLineEdit(maxLength=500), "File name or text")
        self.field.setProperty("bare", True)
        self.field.setFont(ui_font(15))
        self._modes = named(QTabBar(expanding=False, usesScrollButtons=False), "Find by")
        self._modes.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        for name in ("Names", "Text"):
            self._modes.addTab(name)
        self._empty = EmptyState("")
        rows = PagedModel(context, _COLUMNS, lambda hit: hit)
        self.table = Table(rows, "Files", self._empty, header=False)
        self.table.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.table.setFixedWidth(_WIDTH)
        self._more = label(f"These are the first {MOST_HITS} lines. Type more.", "muted")
        self._more.setContentsMargins(12, 6, 12, 0)
        top = row(column(self.field, margins=8), self._modes, margins=(0, 0, 16, 0))
        inside = column(top, divider(), self.table, self._more, spacing=0, margins=(0, 0, 0, 6))
        self.setLayout(outside := column(surface("popup", inside)))
        outside.setSizeConstraint(QLayout.SizeConstraint.SetFixedSize)
        self._pause = QTimer(self, singleShot=True, interval=_TYPING_PAUSE_MS)
        self._pause.timeout.connect(self._search_text)
        self._idle = QTimer(self, singleShot=True, interval=_IDLE_MS)
        self._idle.timeout.connect(self._lane.abort)
        self.field.textChanged.connect(self._search)
        self._modes.currentChanged.connect(self._search)
        self.table.clicked.connect(self._go)

    def begin(self, run_id: str, mode: int) -> None:
        if run_id != self._run_id:
            self._run_id, self._files, self._ignored = run_id, None, None
        self._is_fresh = False
        self._idle.stop()
        self._modes.setCurrentIndex(mode)
        self.field.setText(self._searched if mode == TEXT else "")
        self.field.selectAll()
        self._show([], "Reading the files…")
        over = QApplication.activeWindow() or self.parentWidget() or self
        self.move(over.mapToGlobal(QPoint((over.width() - _WIDTH) // 2, 52)))
        self.show()
        self.field.setFocus()
        self._search()
        # The list from last time serves until the fork has been looked at again.
        query = self._context.query
        query(self, "files", api.run_diff.read(run_id, ALL), self._take, self._fail)
        query(self, "ignored", api.files.ignored(run_id), self._add, lambda _: self._add([]))

    def hideEvent(self, event: QHideEvent) -> None:
        self._stop()
        self._idle.start()

    def focusNextPrevChild(self, forward: bool) -> bool:
        self._modes.setCurrentIndex(1 - self._modes.currentIndex())
        return True

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in _MOVES:
            self.table.keyPressEvent(event)
            event.accept()
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            # A quick typist presses Enter before the answer is here.
            self._goes_when_found = self._is_waiting
            if not self._is_waiting:
                self._go()
        else:
            super().keyPressEvent(event)

    def _take(self, state: State) -> None:
        self._is_fresh = True
        if not state.files:
            self._show([], "No files yet", "They are here once the run has its fork.")
        elif state.files != self._files:
            self._files = state.files
            self._search_again()

    def _add(self, ignored: list[str]) -> None:
        before, self._ignored = self._ignored, ignored
        if ignored != before and self._modes.currentIndex() == NAMES:
            self._search_again()

    def _search_again(self) -> None:
        goes = self._goes_when_found
        self._search()
        self._goes_when_found = goes

    def _stop(self) -> None:
        self._pause.stop()
        self._superseded.set()
        self._context.drop(self, "text")

    def _search(self) -> None:
        mode, typed = self._modes.currentIndex(), self.field.text()
        self.field.setPlaceholderText(_PROMPTS[mode])
        self._stop()
        self._is_waiting, self._goes_when_found = True, False
        if not ((files := self._files) and self.isVisible()):
            return
        if mode == TEXT:
            self._pause.start()
            return
        if (ignored := self._ignored) is None:
            return
        parts = _WITH_LINE.fullmatch(typed.strip())
        name, line = (parts[1], int(parts[2] or 0)) if parts else (typed, 0)

        def show(paths: list[str]) -> None:
            now = self._modes.currentIndex(), self.field.text(), self._files, self._ignored
            if now == (mode, typed, files, ignored):
                self._show([Hit(path, line, "") for path in paths], "No such file", _IN_FULL)

        finding = api.files.find(files.repository.as_posix(), files.old, files.new, name, ignored)
        self._lane.ask("names", finding, show, self._fail)

    def _search_text(self) -> None:
        def progress(_: str) -> None:
            if superseded.is_set() or context.closing.is_set():
                raise StoppedError

        def show(hits: list[Hit]) -> None:
            self._show(hits, "No file has that text", _LEFT_OUT)

        context, self._searched = self._context, self.field.text()
        if not (self._files and self._searched):
            self._show([], "Type the text to find", "Upper and lower case count as the same.")
            return
        self._fill([], "Searching…")
        self._superseded = superseded = threading.Event()
        call = api.files.search(self._files.repository.as_posix(), self._files.new, self._searched)
        context.load(self, "text", partial(context.core.call, call, progress), show, self._fail)

    def _fail(self, error: Exception) -> None:
        self._show([], "The files cannot be read", explain(error))

    def _show(self, hits: list[Hit], title: str, text: str = "") -> None:
        self._fill(hits, title, text)
        self._is_waiting, goes, self._goes_when_found = False, self._goes_when_found, False
        if goes:
            self._go()

    def _fill(self, hits: list[Hit], title: str, text: str = "") -> None:
        table, is_text = self.table, self._modes.currentIndex() == TEXT
        self._empty.set_text(title, text)
        self._more.setVisible(len(hits) > MOST_HITS)
        table.setColumnHidden(1, not is_text)
        ways = table.horizontalHeader().ResizeMode
        table.horizontalHeader().setSectionResizeMode(2, ways.Fixed if is_text else ways.Stretch)
        table.horizontalHeader().resizeSection(2, 150)
        table.rows.set_rows(hits[:MOST_HITS])
        table.setFixedHeight((min(len(hits), _ROWS_IN_SIGHT) or _ROWS_WHEN_EMPTY) * ROW_HEIGHT)
        # Back at a search, the user goes on from the line that they opened.
        table.selectRow((table.rows.position_of(self._picked) if is_text else 0) or 0)

    def _go(self) -> None:
        if self.isVisible() and (hit := self.table.current()):
            self._picked = hit
            self.accept()
            files = self._files if self._is_fresh else None
            show_file(self._context, FileJump(self._run_id, hit.path, hit.line, files))
