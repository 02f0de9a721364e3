"""A diff between any two trees, with its file tree and search."""

from pathlib import Path

from PySide6.QtCore import QTimer, Signal
from PySide6.QtGui import QResizeEvent, QShowEvent
from PySide6.QtWidgets import QSplitter, QStackedWidget, QWidget

from forkyard import api
from forkyard.diffs.model import Comparison, Place, Spot
from forkyard.diffs.reader import Contents, Found
from forkyard.ui.context import Context
from forkyard.ui.diff.canvas import Canvas
from forkyard.ui.diff.controls import Controls
from forkyard.ui.diff.file_tree import FileTree
from forkyard.ui.diff.find_bar import FindBar
from forkyard.ui.diff.input import Input
from forkyard.ui.diff.toolbar import Toolbar
from forkyard.ui.widgets import EmptyState, button, column, divider, row, surface

_ROOM_FOR_THE_TREE = 960
_SLOW_MS = 700


class DiffViewer(QWidget):
    """Without `own_toolbar`, the owner puts `toolbar` where it likes."""

    shown = Signal()

    def __init__(self, context: Context, *, own_toolbar: bool = True) -> None:
        super().__init__()
        self._saved, self.is_on_server = context.saved, bool(context.server)
        self.ignores_whitespace = False
        self.when_empty = "No changes", "These two versions have the same files."
        self.guide: tuple[tuple[str, str], ...] = ()
        self._comparison: Comparison | None = None
        self._wants_tree: bool | None = None
        self._waiting_spot: Spot | None = None
        self.canvas = Canvas(context)
        self.controls = Controls(self.canvas)
        self.tree = FileTree(self.canvas.is_viewed)
        self.find_bar = FindBar(self, "Find in the diff")
        self.toolbar = Toolbar(self)
        self._feed = self.canvas.feed
        Input(self.canvas, self.controls)
        self._cancel = button("Cancel", self._stop)
        self._retry = button("Try again", lambda: self._open(keep_place=False))
        self._message = EmptyState("", "", self._cancel, self._retry)
        self._slow = QTimer(self, singleShot=True, interval=_SLOW_MS)
        self._slow.timeout.connect(lambda: self._say("Reading the diff…", "", self._cancel))

        self._splitter = QSplitter(childrenCollapsible=False, handleWidth=1)
        self._splitter.addWidget(self.tree)
        self._splitter.addWidget(self.canvas)
        self._splitter.setStretchFactor(1, 1)
        self._splitter.setSizes([230, 770])
        self._pages = QStackedWidget()
        self._pages.addWidget(self._splitter)
        self._pages.addWidget(self._message)
        self.setLayout(
            box := column(self.find_bar, surface("canvas", column(self._pages)), spacing=0)
        )
        if own_toolbar:
            bar = row(None, self.toolbar, margins=(8, 4, 8, 4))
            box.insertLayout(0, column(bar, divider(), spacing=0))
        self.setFocusProxy(self.canvas)

        self.canvas.laid_out.connect(self._laid_out)
        self.canvas.moved.connect(lambda: self.tree.follow(self.controls.current_file()))
        self.tree.chosen.connect(self.controls.open_file)
        self.tree.opened.connect(self.canvas.setFocus)
        self.find_bar.wanted.connect(self._find)
        self.find_bar.closed.connect(self._end_search)
        self._feed.failed.connect(self._fail)
        self.show_message("No diff", "Changes appear here.")

    def warm_up(self) -> None:
        """Start the helper processes before they are needed."""
        self._feed.warm_up()

    def show_trees(
        self, repo: Path, old: str, new: str, *, keep_place: bool = False, only: str | None = None
    ) -> None:
        """With `keep_place`, the diff on screen stays until this one can take its place."""
        comparison = Comparison(
            repo.as_posix(), old, new, self.ignores_whitespace, only, self.guide
        )
        if comparison != self._comparison:
            self._comparison = comparison
            self._open(keep_place and self._feed.view is not None)

    def show_message(self, title: str, text: str = "") -> None:
        self._comparison = self._waiting_spot = None
        self._clear()
        self._say(title, text)

    def go_to(self, spot: Spot) -> None:
        """Show a line, now or once the diff has been read."""
        self._waiting_spot = spot
        if self._feed.view and self._feed.view.comparison == self._comparison:
            self._waiting_spot = None
            self.canvas.go_to(Place(spot))
            self.canvas.setFocus()

    def set_split(self, split: bool) -> None:
        self.canvas.split = split
        self.canvas.arrange()
        self.toolbar.refresh()
        self._saved.set("split_diff", split)

    def set_wrapping(self, wraps: bool) -> None:
        self.canvas.set_wrapping(wraps)
        self.toolbar.refresh()
        self._saved.set("wrap_diff", wraps)

    def toggle_tree(self) -> None:
        self._wants_tree = self.tree.isHidden()
        self._fit_tree()

    def toggle_whitespace(self) -> None:
        self.ignores_whitespace = not self.ignores_whitespace
        self.toolbar.refresh()
        if comparison := self._comparison:
            self.show_trees(
                Path(comparison.repo),
                comparison.old,
                comparison.new,
                keep_place=True,
                only=comparison.only,
            )

    def showEvent(self, event: QShowEvent) -> None:
        self.canvas.wraps = self._saved.get("wrap_diff", False)
        self.set_split(self._saved.get("split_diff", False))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit_tree()

    def _open(self, keep_place: bool) -> None:
        if not (comparison := self._comparison):
            return
        if not keep_place:
            self._clear()
            self._pages.setCurrentWidget(self._splitter)
            self._slow.start()
            self._feed.colourer.warm_up(comparison)

        def take(contents: Contents) -> None:
            # While the author types faster than git reads, a slightly older diff beats none.
            if comparison == self._comparison or (keep_place and self._feed.view):
                self.find_bar.forget()
                self.canvas.show_contents(comparison, contents)

        def fail(error: Exception) -> None:
            if comparison == self._comparison:
                self._feed.fail(error)

        self._feed.lane.ask("open", api.diffs.contents(comparison), take, fail)

    def _clear(self) -> None:
        if self._feed.lane.has("open") and self._cancel.isVisibleTo(self):
            self._feed.lane.abort()
        self._slow.stop()
        self.canvas.clear()
        self.tree.show_contents(self._feed.contents)
        self.find_bar.forget()
        self._fit_tree()

    def _laid_out(self) -> None:
        self._slow.stop()
        self.tree.show_contents(self._feed.contents, self.canvas.cards.wanted())
        self._fit_tree()
        self.tree.follow(self.controls.current_file())
        if self._feed.height:
            self._pages.setCurrentWidget(self._splitter)
        else:
            self._say(*self.when_empty)
        if self._waiting_spot:
            self.go_to(self._waiting_spot)
        self.shown.emit()

    def _fit_tree(self) -> None:
        files = len(self._feed.contents.files)
        fits = self.width() >= _ROOM_FOR_THE_TREE and files > 1
        self.tree.setVisible(
            bool(files) and (fits if self._wants_tree is None else self._wants_tree)
        )
        self.toolbar.refresh()

    def _say(self, title: str, text: str, offer: QWidget | None = None) -> None:
        self._message.set_text(title, text)
        for each in (self._cancel, self._retry):
            each.setVisible(each is offer)
        self._pages.setCurrentWidget(self._message)

    def _stop(self) -> None:
        self._feed.lane.abort()
        self._clear()
        self._say("The diff was not read", "You cancelled it.", self._retry)

    def _fail(self, message: str) -> None:
        self._clear()
        self._say("The diff cannot be read", message, self._retry)

    def _find(self, query: str, number: int | None) -> None:
        canvas, view = self.canvas, self._feed.view
        canvas.highlights.query, canvas.highlights.match = query, None
        canvas.viewport().update()
        if not (query and view):
            self.find_bar.forget()
            return
        top = canvas.top

        def take(found: Found) -> None:
            is_current = self._feed.view and self._feed.view.comparison == view.comparison
            if (
                is_current
                and query == self.find_bar.query
                and not self._feed.lane.is_waiting("find")
            ):
                self.find_bar.show_result(found.number, found.total)
                canvas.highlights.match = found.place
                if found.place:
                    canvas.go_to(found.place)

        self._feed.lane.ask("find", api.diffs.find(view, query, number, top), take)

    def _end_search(self) -> None:
        self._find("", None)
        self.canvas.setFocus()
