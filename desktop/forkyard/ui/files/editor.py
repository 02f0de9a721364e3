"""A file's text, with colour and find. What is typed is kept until it is saved or dropped."""

from bisect import bisect_left
from functools import partial

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QHideEvent, QKeySequence, QShortcut
from PySide6.QtWidgets import QWidget

from forkyard.diffs.characters import occurrences
from forkyard.system.errors import BadInputError
from forkyard.ui.context import Context
from forkyard.ui.diff.find_bar import FindBar
from forkyard.ui.files.code_view import CodeView
from forkyard.ui.files.colouring import Colouring
from forkyard.ui.files.contents import Contents
from forkyard.ui.widgets import column, confirm, surface


class Editor(QWidget):
    saved = Signal(bytes)  # The owner writes it.
    changed = Signal()

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context, self._kept = context, context.saved
        self.contents: Contents | None = None
        self._about: tuple[str, ...] = ()  # The run and the path.
        self._base = ""  # The blob that the typing began on.
        self._has_draft = False
        self._written: bytes | None = None
        self.view = CodeView()
        self._colouring = Colouring(context, self.view)
        self.find_bar = FindBar(self, "Find in the file")
        self.setLayout(column(self.find_bar, surface("canvas", column(self.view)), spacing=0))
        self.setFocusProxy(self.view)
        self._keeping = QTimer(self, singleShot=True, interval=400)
        self._keeping.timeout.connect(self._keep)
        self.view.edited.connect(self._keeping.start)
        self.view.edited.connect(self.find_bar.forget)
        self.view.modificationChanged.connect(self.changed)
        self.find_bar.wanted.connect(self._find)
        self.find_bar.closed.connect(self._end_search)
        context.theme_changed.connect(self.view.follow_theme)
        inside = Qt.ShortcutContext.WidgetWithChildrenShortcut
        QShortcut(QKeySequence.StandardKey.Save, self, self.save, context=inside)

    @property
    def is_modified(self) -> bool:
        return self._has_draft or (self.view.is_whole and self.view.document().isModified())

    @property
    def is_outdated(self) -> bool:
        """Whether the file has changed under what was typed."""
        blob = self.contents.file.version.blob if self.contents else ""
        return self.is_modified and self._base != blob

    def show_file(self, run_id: str, contents: Contents) -> None:
        """A later version of the same file keeps the place, and all that was typed."""
        assert contents.text
        about, blob, shown = (
            (run_id, contents.path),
            contents.file.version.blob,
            contents.text.shown,
        )
        self._keep_if_due()
        is_same, self._about, self.contents = about == self._about, about, contents
        if not (is_same and self.is_modified):
            self._base = self._kept.text("file base", *about) or blob
            text = self._kept.text("file", *about, self._base) or shown
            self._has_draft = text != shown
            if not is_same or text != self.view.text():
                self._fill(text, keep_place=is_same)
        elif self.view.text() == shown:
            self._forget_draft()
        elif contents.file.content == self._written:  # The typing went on during a save.
            self._kept.keep_text("", "file", *about, self._base)
            self._base, self._has_draft = blob, True
            self._keep()
        if not self.is_modified:
            self._base = blob
        self.changed.emit()

    def save(self) -> None:
        if not (self.contents and self.contents.text) or self.view.isReadOnly():
            return
        try:
            self._written = self.contents.text.edited(self.view.text())
        except BadInputError as error:
            self._context.report(error)
            return
        write = partial(self.saved.emit, self._written)
        if not self.is_outdated:
            write()
            return
        confirm(
            self,
            "Replace the newer file?",
            f"{self.contents.path} has changed since you began. Your text lacks that change.",
            "Replace it",
            write,
        )

    def drop_changes(self) -> None:
        self._forget_draft()
        if self.contents and self.contents.text:
            self._base = self.contents.file.version.blob
            self._fill(self.contents.text.shown, keep_place=True)
        self.changed.emit()

    def hideEvent(self, event: QHideEvent) -> None:
        self._keep_if_due()

    def _fill(self, text: str, *, keep_place: bool) -> None:
        self._colouring.start_afresh(self._about[1])
        self.view.set_text(text, keep_place=keep_place)
        self.find_bar.forget()

    def _keep_if_due(self) -> None:
        if self._keeping.isActive():
            self._keep()

    def _keep(self) -> None:
        self._keeping.stop()
        text = self.view.text() if self.is_modified else ""
        self._kept.keep_text(text, "file", *self._about, self._base)
        self._kept.keep_text(text and self._base, "file base", *self._about)

    def _forget_draft(self) -> None:
        self._has_draft = False
        self.view.document().setModified(False)
        self._keep()

    def _find(self, query: str, number: int | None) -> None:
        def show(found: tuple[int, int, int, int]) -> None:
            at, total, line, start = found
            self.find_bar.show_result(at, total)
            if total:
                self.view.select(line, start, len(query))

        self.view.query = query
        self.view.highlight()
        self._context.drop(self, "find")
        if query:
            searching = partial(_match, self.view.text(), query, number, self.view.line)
            self._context.load(self, "find", searching, show)

    def _end_search(self) -> None:
        self._find("", None)
        self.view.setFocus()


def _match(text: str, query: str, number: int | None, near: int) -> tuple[int, int, int, int]:
    """Its number, how many there are, its line and its column. None is the first from `near`."""
    if not (starts := list(occurrences(text, query))):
        return 0, 0, 0, 0

    def line_of(at: int) -> int:
        return text.count("\n", 0, at) + 1

    number = (bisect_left(starts, near, key=line_of) if number is None else number) % len(starts)
    at = starts[number]
    return number, len(starts), line_of(at), at - text.rfind("\n", 0, at) - 1
