"""Puts an issue into a prompt box, so that the user reads exactly what will be sent."""

from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtGui import QTextCursor
from PySide6.QtWidgets import QCheckBox, QPlainTextEdit, QWidget
from shiboken6 import isValid

from forkyard import api
from forkyard.api.values.forges import IssueRef, IssueTask, quoted
from forkyard.system.text import plural
from forkyard.ui.background.activity import StoppedError
from forkyard.ui.context import Context
from forkyard.ui.widgets import Dialog, button, column, label, row, scrolling, set_tooltip

MOST_OFFERED = 50


class IssueChips(QWidget):
    """The issue that the task closes, and the comments on it that were left out."""

    changed = Signal()
    began = Signal()  # An issue is on its way. Then comes one of the next two.
    arrived = Signal()
    failed = Signal(Exception)

    def __init__(self, context: Context, editor: QPlainTextEdit, *, closes: bool) -> None:
        super().__init__()
        self._context, self._editor, self._may_close = context, editor, closes
        self.closed_issue: IssueRef | None = None
        self._url, self._message = "", 0
        self._left_out: list[str] = []
        self._closes = button("", lambda: self.set_issue(None))
        self._others = button("", self._offer_left_out, link=True)
        set_tooltip(self._closes, "Its pull request will close the issue. Click to leave it open.")
        self.setLayout(row(self._closes, self._others))
        editor.textChanged.connect(self._forget_if_deleted)
        self._show()

    def add(self, number: int) -> None:
        if project := self._context.project:
            self.began.emit()
            reading = api.forges.issue_task(project, str(number))
            insert = partial(self._insert, self._message)
            self._context.act(f"Reading #{number}", reading, insert, self._fail)

    def turn_to_another_message(self) -> None:
        self._message += 1

    def set_issue(self, issue: IssueRef | None) -> None:
        self.closed_issue, self._url = issue, issue.url if issue else self._url
        self._show()
        self.changed.emit()

    def _insert(self, message: int, task: IssueTask) -> None:
        if not isValid(self) or message != self._message:
            self._fail(StoppedError())
            return
        is_alone = self._editor.toPlainText().strip() == f"#{task.ref.number}"
        self._append(task.text, in_place_of_all=is_alone)
        self._url, self._left_out = task.ref.url, [*map(quoted, task.left_out)]
        self.set_issue(self.closed_issue or task.ref if self._may_close else None)
        self.arrived.emit()

    def _fail(self, error: Exception) -> None:
        if isValid(self):
            self.failed.emit(error)

    def _append(self, text: str, *, in_place_of_all: bool = False) -> None:
        """The user may be typing, so their cursor stays where it is."""
        own, cursor = self._editor.textCursor(), QTextCursor(self._editor.document())
        typing_at = own.position()
        if in_place_of_all:
            cursor.select(QTextCursor.SelectionType.Document)
            cursor.insertText(f"{text}\n\n")
            self._editor.verticalScrollBar().setValue(0)
            return
        cursor.movePosition(QTextCursor.MoveOperation.End)
        cursor.insertText(f"\n\n{text}")
        own.setPosition(typing_at)
        self._editor.setTextCursor(own)

    def _forget_if_deleted(self) -> None:
        if self._url and self._editor.document().find(self._url).isNull():
            self._url, self._left_out = "", []
            self.set_issue(None)

    def _show(self) -> None:
        if self.closed_issue:
            self._closes.setText(f"Closes #{self.closed_issue.number}  ×")
        self._closes.setVisible(self.closed_issue is not None)
        self._others.setText(f"{plural(len(self._left_out), 'comment')} left out…")
        self._others.setVisible(bool(self._left_out))

    def _offer_left_out(self) -> None:
        dialog = Dialog(self, "Comments by people who may not write here", "Add to the prompt")
        boxes, parts = {}, column()
        for text in self._left_out[:MOST_OFFERED]:
            heading, _, rest = text.partition("\n")
            boxes[box := QCheckBox(heading)] = text
            parts.addWidget(box)
            parts.addWidget(label(rest, wrap=True, selectable=True))
        if (more := len(self._left_out) - MOST_OFFERED) > 0:
            parts.addWidget(label(f"The issue's page has {more:,} more."))
        parts.addStretch()
        dialog.body.addWidget(label("An agent may do what a comment says. Read each first."))
        dialog.body.addWidget(scrolling(parts), 1)

        def add() -> None:
            for text in (text for box, text in boxes.items() if box.isChecked()):
                self._append(text)
                self._left_out.remove(text)
            self._show()

        dialog.accepted.connect(add)
        dialog.resize(560, 400)
        dialog.open()
