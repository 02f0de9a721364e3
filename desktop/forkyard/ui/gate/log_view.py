"""A log file of any size, with its colours, followed as it grows."""

from pathlib import Path

from PySide6.QtCore import Qt, QTimer, QUrl
from PySide6.QtGui import QDesktopServices, QGuiApplication, QHideEvent, QKeySequence, QShowEvent
from PySide6.QtWidgets import QMenu, QStackedWidget, QWidget

from forkyard import api
from forkyard.diffs.files.places import Names, Place
from forkyard.diffs.logs.ansi import LogLine
from forkyard.diffs.logs.reader import COPY_LIMIT, PAGE_ROWS, Extent, Match
from forkyard.system.errors import explain
from forkyard.system.text import byte_size
from forkyard.ui.context import Context
from forkyard.ui.diff.find_bar import FindBar
from forkyard.ui.diff.jumps import open_file
from forkyard.ui.diff.lane import Lane
from forkyard.ui.files.links import names_of
from forkyard.ui.gate.log_canvas import LogCanvas
from forkyard.ui.widgets import EmptyState, action, column, surface

_POLL_MS = 400


class LogView(QWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context, self._lane = context, Lane(context, self)
        self._path = ""
        self._is_live = False
        self._linked: tuple[str | None, str | None] = None, None
        self._extent: Extent | None = None
        self._stale: set[int] = set()
        self._search: tuple[str, int | None, int] | None = None
        self.canvas = LogCanvas()
        self.find_bar = FindBar(self, "Find in the log")
        self._empty = EmptyState("")
        self._pages = QStackedWidget()
        self._pages.addWidget(self.canvas)
        self._pages.addWidget(self._empty)
        self.setLayout(column(self.find_bar, surface("canvas", column(self._pages)), spacing=0))
        self.setFocusProxy(self.canvas)
        self._poll = QTimer(self, singleShot=True, interval=_POLL_MS)
        self._poll.timeout.connect(self._refresh)
        self.canvas.moved.connect(self._fetch)
        self.canvas.file_wanted.connect(self._open_file)
        self.find_bar.wanted.connect(self._find)
        self.find_bar.closed.connect(self._end_search)
        context.theme_changed.connect(self.canvas.viewport().update)
        self._add_menu()

    def show_file(self, path: Path | None, *, live: bool = True) -> None:
        """A `live` log is followed while it is on screen. It need not exist yet."""
        name = path.as_posix() if path else ""
        if name != self._path:
            self._extent = self._search = None
            self.canvas.clear()
            self.find_bar.forget()
            self._pages.setCurrentWidget(self.canvas)
        self._path, self._is_live = name, live
        self._refresh()

    def link_to_files(self, run_id: str | None, tree: str | None = None) -> None:
        """Make the paths of this run's files links. They are read again when `tree` changes."""

        def show(names: Names) -> None:
            self.canvas.names = names
            self.canvas.viewport().update()

        if (run_id, tree) != self._linked:
            self._linked = run_id, tree
            self._context.drop(self, "names")
            show(Names())
            if run_id:
                self._context.query(self, "names", names_of(run_id), show, lambda _: None)

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def hideEvent(self, event: QHideEvent) -> None:
        self._poll.stop()

    def _refresh(self) -> None:
        def take(extent: Extent) -> None:
            if path == self._path:
                self._take_extent(extent)

        if (path := self._path) and self.isVisible():
            self._lane.ask("extent", api.diffs.log_extent(path), take, self._fail)

    def _take_extent(self, extent: Extent) -> None:
        before, self._extent = self._extent, extent
        if before and before.identity != extent.identity:
            self.canvas.clear()
        elif before and before.size != extent.size:
            # Its last line may have gone on. The old page is shown until the new one comes.
            self._stale |= {
                page for page in self.canvas.pages if page >= (before.rows - 1) // PAGE_ROWS
            }
        if extent != before:
            self.canvas.set_rows(extent.rows)
            self._fetch()
        if self._is_live:
            self._empty.set_text("No output yet", "It appears here as it is printed.")
        elif extent.identity == (0, 0):
            self._empty.set_text("No log", "Old logs of finished work are deleted, to save space.")
        else:
            self._empty.set_text("No output", "The command printed nothing.")
        self._pages.setCurrentWidget(self.canvas if extent.rows else self._empty)
        if not extent.complete:
            self._refresh()
        elif self._is_live:
            self._poll.start()

    def _fetch(self) -> None:
        path, rows, canvas = self._path, self.canvas.visible_rows(), self.canvas
        last = (canvas.rows - 1) // PAGE_ROWS
        near = range(max(rows.start // PAGE_ROWS - 1, 0), min(rows.stop // PAGE_ROWS + 1, last) + 1)
        canvas.pages = {at: page for at, page in canvas.pages.items() if at in near}
        wanted = [at for at in near if at not in canvas.pages or at in self._stale]
        if not wanted or self._lane.has("pages"):
            return
        extent = self._extent

        def take(pages: dict[int, list[LogLine]]) -> None:
            if path == self._path and extent and self._extent:
                if extent.identity == self._extent.identity:
                    canvas.pages |= pages
                self._stale = (
                    self._stale - set(pages) if extent == self._extent else self._stale | set(pages)
                )
                canvas.refresh()
            self._fetch()

        self._lane.ask("pages", api.diffs.log_pages(path, wanted), take, self._fail)

    def _fail(self, error: Exception) -> None:
        self._extent = None
        self.canvas.clear()
        self._empty.set_text("The log cannot be read", explain(error))
        self._pages.setCurrentWidget(self._empty)

    def _find(self, query: str, number: int | None) -> None:
        self.canvas.query, self.canvas.match = query, None
        self.canvas.viewport().update()
        self._search = (
            (query, number, self.canvas.visible_rows().start) if query and self._path else None
        )
        self._go_on_searching()

    def _go_on_searching(self) -> None:
        def take(match: Match | None) -> None:
            if search is not self._search:
                return
            if match is None or not (self._extent and self._extent.complete):
                self._go_on_searching()
                return
            self.find_bar.show_result(match.number, match.total)
            if match.point:
                self.canvas.show_match(match.point)

        if (search := self._search) and (self._extent or self._lane.has("extent")):
            path = self._path
            self._lane.ask("find", api.diffs.find_in_log(path, *search), take)

    def _end_search(self) -> None:
        self._find("", None)
        self.canvas.setFocus()

    def _copy(self) -> None:
        def take(text: str | None) -> None:
            if text is None:
                limit = byte_size(COPY_LIMIT)
                self._context.show_error(
                    f"That is over {limit} to copy. Open the log's file instead."
                )
            elif text:
                QGuiApplication.clipboard().setText(text)

        if selection := self.canvas.selection:
            path, (start, end) = self._path, sorted(selection)
            self._lane.ask("copy", api.diffs.copy_from_log(path, start, end), take)

    def _open_file(self, place: Place) -> None:
        if run_id := self._linked[0]:
            open_file(self._context, run_id, *place)

    def _add_menu(self) -> None:
        menu, keys, canvas = QMenu(self), QKeySequence.StandardKey, self.canvas
        for each in (
            action(menu, "Copy", self._copy, keys.Copy),
            action(menu, "Select all", canvas.select_all, keys.SelectAll),
        ):
            each.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
            canvas.addAction(each)
        action(menu, "Find", self.find_bar.open)
        action(
            menu, "Open the file", lambda: QDesktopServices.openUrl(QUrl.fromLocalFile(self._path))
        ).setVisible(not self._context.server)
        action(
            menu, "Copy the file's path", lambda: QGuiApplication.clipboard().setText(self._path)
        )
        canvas.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        canvas.customContextMenuRequested.connect(lambda at: menu.popup(canvas.mapToGlobal(at)))
