"""In a prompt box, @ completes the project's files, and / the backend's commands and skills."""

import heapq
import re
from collections.abc import Iterable, Sequence
from functools import partial

from PySide6.QtCore import QEvent, QObject, QPoint, Qt
from PySide6.QtGui import QKeyEvent, QTextCursor
from PySide6.QtWidgets import QListWidget, QPlainTextEdit

from forkyard import api
from forkyard.api.values.projects import backend_names
from forkyard.system.text import printable
from forkyard.ui.context import Context
from forkyard.ui.theme import code_font
from forkyard.ui.widgets import named

MOST_OFFERED = 50
_FILE, _COMMAND = re.compile(r"(?:^|\s)@([^\s@]{0,200})$"), re.compile(r"^/(\S{0,200})$")
_TAKING_KEYS = (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Tab)


def best_matches(names: Iterable[str], typed: str) -> list[str]:
    wanted = typed.casefold()

    def rank(name: str) -> tuple[bool, int, str]:
        return not name.casefold().rpartition("/")[2].startswith(wanted), len(name), name

    return heapq.nsmallest(
        MOST_OFFERED, (name for name in names if wanted in name.casefold()), rank
    )


class Completion(QObject):
    def __init__(self, context: Context, editor: QPlainTextEdit) -> None:
        super().__init__(editor)
        self.run_id: str | None = None
        self.backends: Sequence[str] = ()  # With none, those of any backend are offered.
        self._context, self._editor, self._typed = context, editor, ""
        self._files: list[str] | None = None  # Read once for each @.
        self._list = named(QListWidget(editor), "Completions")
        self._list.setWindowFlags(Qt.WindowType.ToolTip)  # It must not take the keyboard.
        self._list.setProperty("completions", True)
        self._list.setFont(code_font())
        self._list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._list.itemClicked.connect(self._take)
        editor.installEventFilter(self)
        editor.cursorPositionChanged.connect(self._offer)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.FocusOut, QEvent.Type.Hide) and not self._list.underMouse():
            self._close()
        if not (
            isinstance(event, QKeyEvent)
            and event.type() == QEvent.Type.KeyPress
            and self._list.isVisible()
        ):
            return False
        if event.key() in _TAKING_KEYS and not event.modifiers():
            self._take()
        elif event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down):
            self._list.keyPressEvent(event)
        elif event.key() == Qt.Key.Key_Escape:
            self._close()
        else:
            return False
        return True

    def _offer(self) -> None:
        cursor, context = self._editor.textCursor(), self._context
        cursor.setPosition(max(cursor.position() - 210, 0), QTextCursor.MoveMode.KeepAnchor)
        before = cursor.selectedText()
        if not (
            self._editor.hasFocus() and (found := _FILE.search(before) or _COMMAND.search(before))
        ):
            self._close()
            return
        typed = self._typed = found[1]
        if found.re is _COMMAND:
            backends = self.backends or backend_names(context.settings)
            matching = api.conversations.commands(backends).then(partial(best_matches, typed=typed))
            context.query(self, "names", matching, self._show)
            return
        known, reading = self._files, api.runs.files(context.project, self.run_id)

        def search() -> tuple[list[str], list[str]]:
            files = context.core.call(reading) if known is None else known
            return files, best_matches(files, typed)

        def show(result: tuple[list[str], list[str]]) -> None:
            self._files = result[0]
            self._show(result[1])

        context.load(self, "names", search, show)

    def _show(self, names: list[str]) -> None:
        self._list.clear()
        self._list.addItems([printable(name) for name in names])
        self._list.setCurrentRow(0)
        height = min(len(names), 8) * max(self._list.sizeHintForRow(0), 24) + 6
        self._list.resize(min(max(self._list.sizeHintForColumn(0) + 24, 240), 560), height)
        at = self._editor.viewport().mapToGlobal(self._editor.cursorRect().bottomLeft())
        fits_below = at.y() + height < self._editor.window().geometry().bottom()
        self._list.move(at + QPoint(0, 4 if fits_below else -height - 22))
        self._list.setVisible(bool(names) and names != [self._typed])

    def _take(self) -> None:
        name, cursor = self._list.currentItem().text(), self._editor.textCursor()
        cursor.setPosition(
            cursor.position() - len(self._typed.encode("utf-16-le")) // 2,
            QTextCursor.MoveMode.KeepAnchor,
        )
        cursor.insertText(f'"{name}" ' if " " in name else f"{name} ")
        self._close()

    def _close(self) -> None:
        self._context.drop(self, "names")
        self._files = None
        self._list.hide()
