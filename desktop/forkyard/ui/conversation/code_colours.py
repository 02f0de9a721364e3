"""Syntax colour for the code in a conversation, from the lexer's own process."""

from collections.abc import Sequence

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtGui import QTextBlock, QTextCursor

from forkyard import api
from forkyard.diffs.colour.syntax import Spans
from forkyard.ui.context import Context
from forkyard.ui.diff.lane import Lane
from forkyard.ui.diff.painting.style import syntax_formats
from forkyard.ui.theme import colours

_KEPT = 300
_STUCK_MS = 5000
_IDLE_MS = 3000
Snippet = tuple[str, str]  # A language or a file's name, and the text.


class CodeColours(QObject):
    arrived = Signal()

    def __init__(self, context: Context, parent: QObject) -> None:
        super().__init__(parent)
        self._lane = Lane(context, self)
        self._known: dict[Snippet, list[Spans]] = {}
        self._wanted: list[Snippet] = []
        self._asked: list[Snippet] = []
        # A message that is still coming changes many times a second.
        self._soon = QTimer(self, singleShot=True, interval=100)
        self._soon.timeout.connect(self._ask)
        self._watchdog = QTimer(self, singleShot=True, interval=_STUCK_MS)
        self._watchdog.timeout.connect(self._give_up)
        # Code comes in bursts, and between them the process would hold 28 MB for nothing.
        self._idle = QTimer(self, singleShot=True, interval=_IDLE_MS)
        self._idle.timeout.connect(self._lane.abort)

    def apply(self, name: str, blocks: Sequence[QTextBlock], skip: int = 0) -> None:
        """Colour these lines, past their first `skip` characters, or ask for their colours."""
        snippet = name, "\n".join(block.text()[skip:] for block in blocks)
        if name and snippet not in self._known:
            self._wanted = [*self._wanted[-20:], snippet]
            self._soon.start()
        formats = syntax_formats(colours().dark)
        for block, spans in zip(blocks, self._known.get(snippet, ()), strict=False):
            cursor, text = QTextCursor(block), block.text()
            for at in range(0, len(spans), 3):
                start, end = (
                    len(text[: skip + n].encode("utf-16-le")) // 2 for n in spans[at : at + 2]
                )
                cursor.setPosition(block.position() + start)
                cursor.setPosition(block.position() + end, QTextCursor.MoveMode.KeepAnchor)
                cursor.mergeCharFormat(formats[spans[at + 2]])

    def _ask(self) -> None:
        if self._wanted and not self._asked:
            self._asked = asked = list(dict.fromkeys(self._wanted))
            self._wanted = []
            self._idle.stop()
            self._watchdog.start()
            self._lane.ask(
                "colours",
                api.diffs.colour_snippets(asked),
                self._take,
                lambda _: self._give_up(),
            )

    def _take(self, found: list[list[Spans]]) -> None:
        self._watchdog.stop()
        self._known = dict([*self._known.items(), *zip(self._asked, found, strict=True)][-_KEPT:])
        self._asked = []
        self._idle.start()
        self.arrived.emit()
        self._ask()

    def _give_up(self) -> None:
        self._lane.abort()
        self._take([[] for _ in self._asked])
