"""Answering a comment, reading a job's log, and choosing a pull request to review."""

from PySide6.QtGui import QTextCursor
from PySide6.QtWidgets import QLineEdit, QPlainTextEdit, QWidget

from forkyard import api
from forkyard.api.values.projects import Project, UntrustedError
from forkyard.api.values.runs import Request
from forkyard.system.errors import Remedy
from forkyard.system.text import printable
from forkyard.ui.context import Context
from forkyard.ui.projects.trust import TrustDialog
from forkyard.ui.theme import code_font
from forkyard.ui.widgets import Dialog, label, named
from forkyard.ui.widgets.fields import field, keep_typed, text_box


class AnswerDialog(Dialog):
    def __init__(self, parent: QWidget | None, context: Context, run_id: str, topic: str) -> None:
        super().__init__(parent, "Answer on the pull request", "Post")
        self._context, self._about = context, (run_id, topic)
        self._text = text_box(5)
        keep_typed(context.saved, self._text, "answer", *self._about)
        self.body.addLayout(field("Your answer, which is posted in your name", self._text))
        self._text.setFocus()

    def submit(self) -> None:
        context, about = self._context, self._about
        answering = api.pull_requests.answer(*about, self._text.toPlainText())
        forgetting = self.working(lambda _: context.saved.keep_text("", "answer", *about))
        context.act("Answering", answering, **forgetting)


class LogDialog(Dialog):
    def __init__(self, parent: QWidget, context: Context, run_id: str, job: str) -> None:
        super().__init__(parent, job, "Close", width=820)
        self.log = named(QPlainTextEdit(readOnly=True, placeholderText="Reading the log…"), "Log")
        self.log.setFont(code_font())
        self.log.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        self.log.setMinimumHeight(380)
        self.body.addWidget(self.log)
        self.cancel_button.hide()
        context.query(self, "log", api.pull_requests.job_log(run_id, job), self._show, self._fail)

    def _show(self, log: str | None) -> None:
        self.log.setPlaceholderText("The forge has no log of this job. Its page may have one.")
        self.log.setPlainText(printable(log or ""))
        self.log.moveCursor(QTextCursor.MoveOperation.End)
        self.log.moveCursor(QTextCursor.MoveOperation.StartOfLine)

    def _fail(self, error: Exception) -> None:
        self.log.setPlaceholderText("")
        self.show_error(error)


class ReviewDialog(Dialog):
    def __init__(self, parent: QWidget, context: Context, project: Project) -> None:
        super().__init__(parent, "Review a pull request", "Review")
        self._context, self._project = context, project
        self._number = QLineEdit(placeholderText="Such as 42")
        self._untrusted: UntrustedError | None = None
        self.body.addLayout(field("Its number", self._number))
        words = "It is checked and reviewed in the sandbox. Nothing is posted until you send it."
        self.body.addWidget(label(words, "muted", wrap=True))
        self.offer(Remedy.TRUST, self._trust)
        self._number.setFocus()

    def submit(self) -> None:
        number, context = self._number.text().strip().lstrip("#!"), self._context
        if not (number.isdecimal() and len(number) < 10):
            self.show_error("Give the pull request's number, such as 42.")
            return
        starting = api.pull_requests.start_review(self._project, int(number), Request(""))
        opening = self.working(lambda run: context.open_run(run.id))
        self.follow(context.act("Fetching the pull request", starting, **opening))

    def show_error(self, error: Exception | str) -> None:
        self._untrusted = error if isinstance(error, UntrustedError) else None
        super().show_error(error)

    def _trust(self) -> None:
        if self._untrusted:
            TrustDialog(self, self._context, self._project, self._untrusted, self.submit).open()
