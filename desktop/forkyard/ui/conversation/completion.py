"""In a prompt box, @ completes the project's files, # its issues, and / the backend's commands."""

import heapq
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial

from PySide6.QtCore import QEvent, QObject, QPoint, Qt, Signal
from PySide6.QtGui import QKeyEvent, QTextCursor
from PySide6.QtWidgets import QListWidget, QPlainTextEdit

from forkyard import api
from forkyard.api.values.forges import NoForgeError, UnknownHostError
from forkyard.api.values.projects import backend_names
from forkyard.system.errors import explain
from forkyard.system.text import first_line, printable
from forkyard.ui.context import Context
from forkyard.ui.projects.connect import ConnectDialog
from forkyard.ui.theme import code_font
from forkyard.ui.widgets import named

MOST_OFFERED = 50
_FILE, _COMMAND = re.compile(r"(?:^|\s)@([^\s@]{0,200})$"), re.compile(r"^/(\S{0,200})$")
_ISSUE = re.compile(r"(?:^|\s)#([^\s#]{0,200})$")
_TAKING_KEYS = (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Tab)


def best_matches(names: Iterable[str], typed: str) -> list[str]:
    wanted = typed.casefold()

    def rank(name: str) -> tuple[bool, int, str]:
        return not name.casefold().rpartition("/")[2].startswith(wanted), len(name), name

    return heapq.nsmallest(
        MOST_OFFERED, (name for name in names if wanted in name.casefold()), rank
    )


def matching_issues(titles: Mapping[int, str], typed: str) -> dict[str, int]:
    """The rows to offer. A number that is not among the open issues is offered bare."""
    rows = {f"#{n} {first_line(title, 70)}": n for n, title in titles.items()}
    if not re.fullmatch(r"[1-9][0-9]{0,8}", typed):
        return {row: n for row, n in rows.items() if typed.casefold() in row.casefold()}
    found = {row: n for row, n in rows.items() if str(n).startswith(typed)}
    if int(typed) not in titles and int(typed) < max(titles, default=0):
        found[f"#{typed}"] = int(typed)
    return dict(sorted(found.items(), key=lambda row: row[1]))


class Completion(QObject):
    issue_chosen = Signal(int)

    def __init__(self, context: Context, editor: QPlainTextEdit) -> None:
        super().__init__(editor)
        self.run_id: str | None = None
        self.backends: Sequence[str] = ()  # With none, those of any backend are offered.
        self._context, self._editor, self._typed = context, editor, ""
        self._files: list[str] | None = None  # Read once for each @.
        self._issues: dict[int, str] | Exception | None = None  # And these for each #.
        self._is_reading_issues = False
        self._actions: dict[str, Callable[[], object] | None] = {}  # For rows that are not names.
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
            if not self._actions.get(self._list.currentItem().text(), True):
                self._close()
                return False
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
        found = _FILE.search(before) or _COMMAND.search(before) or _ISSUE.search(before)
        if not (self._editor.hasFocus() and found):
            self._close()
            return
        typed = self._typed = found[1]
        if found.re is _ISSUE:
            self._offer_issues()
            return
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

    def _offer_issues(self) -> None:
        def read(issues: dict[int, str] | Exception) -> None:
            self._issues = issues
            self._offer_issues()

        issues, project = self._issues, self._context.project
        if issues is None and project and not self._is_reading_issues:
            self._is_reading_issues = True
            self._context.query(self, "names", api.forges.issue_titles(project), read, read)
        if isinstance(issues, dict):
            rows = [*matching_issues(issues, self._typed).items()][:MOST_OFFERED]
            self._actions = {row: partial(self._take_issue, number) for row, number in rows}
        elif isinstance(issues, UnknownHostError):
            row = f"Connect to {issues.site.partition('://')[2]} to list its issues…"
            connect = partial(self._connect, issues.site)
            self._actions = {} if self._typed else {row: connect}
        elif issues and not isinstance(issues, NoForgeError):
            self._actions = {first_line(explain(issues).partition(". ")[0]): None}
        self._show([*self._actions])

    def _take_issue(self, number: int) -> None:
        self._replace_typed(f"{number} ")
        self.issue_chosen.emit(number)

    def _connect(self, site: str) -> None:
        ConnectDialog(self._editor, self._context, site).open()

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
        name = self._list.currentItem().text()
        if name not in self._actions:
            self._replace_typed(f'"{name}" ' if " " in name else f"{name} ")
        elif act := self._actions[name]:
            act()
        self._close()

    def _replace_typed(self, text: str) -> None:
        cursor = self._editor.textCursor()
        cursor.setPosition(
            cursor.position() - len(self._typed.encode("utf-16-le")) // 2,
            QTextCursor.MoveMode.KeepAnchor,
        )
        cursor.insertText(text)

    def _close(self) -> None:
        self._context.drop(self, "names")
        self._files = self._issues = None
        self._actions, self._is_reading_issues = {}, False
        self._list.hide()
