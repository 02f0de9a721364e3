"""Syntax colour for the lines of a CodeView that are on screen, from the lexer's own process."""

from PySide6.QtCore import QObject, QSignalBlocker, QTimer
from PySide6.QtGui import QTextCursor, QTextLayout

from forkyard import api
from forkyard.diffs.colour.syntax import Spans
from forkyard.ui.context import Context
from forkyard.ui.diff.lane import Lane
from forkyard.ui.diff.painting.style import syntax_formats
from forkyard.ui.files.code_view import CodeView, units
from forkyard.ui.theme import colours

# How much is lexed around the screen, in characters. What lies before decides what is a string.
_BEFORE, _AFTER = 60_000, 20_000
_PAUSE_MS, _STUCK_MS, _IDLE_MS = 60, 10_000, 30_000


class Colouring(QObject):
    def __init__(self, context: Context, view: CodeView) -> None:
        super().__init__(view)
        self._view, self._lane = view, Lane(context, self)
        self._path = ""
        self._known: dict[int, tuple[str, Spans]] = {}  # By block: its text then, and its colours.
        self._is_stale = False
        self._soon = QTimer(self, singleShot=True, interval=_PAUSE_MS)
        self._soon.timeout.connect(self._ask)
        self._stop = QTimer(self, singleShot=True)  # Ends a lexer that is stuck, or not needed.
        self._stop.timeout.connect(self._lane.abort)
        view.looked.connect(self._apply)
        view.edited.connect(lambda: setattr(self, "_is_stale", True))

    def start_afresh(self, path: str) -> None:
        self._path, self._known = path, {}

    def _apply(self) -> None:
        formats, is_complete = syntax_formats(colours().dark), not self._is_stale
        for block in self._view.blocks_in_sight():
            text, spans = self._known.get(block.blockNumber(), (None, ()))
            if text != block.text():
                is_complete = False
                continue
            ranges = []
            for at in range(0, len(spans), 3):
                each = QTextLayout.FormatRange()
                each.start = first = units(block.text()[: spans[at]])
                each.length = units(block.text()[: spans[at + 1]]) - first
                each.format = formats[spans[at + 2]]
                ranges.append(each)
            if ranges != block.layout().formats():
                with QSignalBlocker(document := self._view.document()):  # This is no edit.
                    block.layout().setFormats(ranges)
                    document.markContentsDirty(block.position(), block.length())
        if not is_complete:
            self._soon.start()

    def _ask(self) -> None:
        path, document = self._path, self._view.document()
        if not (path and self._view.isVisible()) or self._lane.has("colours"):
            return
        shown = list(self._view.blocks_in_sight())
        first = document.findBlock(max(shown[0].position() - _BEFORE, 0))
        last = document.findBlock(min(shown[-1].position() + _AFTER, document.characterCount() - 1))
        cursor, start = QTextCursor(first), first.blockNumber()
        cursor.setPosition(last.position() + last.length() - 1, QTextCursor.MoveMode.KeepAnchor)
        lines = cursor.selectedText().split("\u2029")

        def take(found: list[list[Spans]]) -> None:
            self._stop.start(_IDLE_MS)
            if path == self._path:
                spans = found[0] or [()] * len(lines)
                self._known = dict(enumerate(zip(lines, spans, strict=True), start))
            self._apply()

        self._is_stale = False
        self._stop.start(_STUCK_MS)
        asking = api.diffs.colour_snippets([(f"./{path}", "\n".join(lines))])
        self._lane.ask("colours", asking, take, lambda _: take([[]]))
