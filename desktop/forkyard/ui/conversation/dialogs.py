"""What an entry of a conversation opens: a long text, a log, an image, or a new run."""

from itertools import islice
from pathlib import Path

from PySide6.QtCore import QSize, Qt, QTimer
from PySide6.QtGui import QGuiApplication, QImage, QPixmap, QTextCursor
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from forkyard import api
from forkyard.api.values.seats import short_lines
from forkyard.system.text import first_line, printable
from forkyard.ui.context import Context
from forkyard.ui.conversation.completion import Completion
from forkyard.ui.conversation.pictures import attached
from forkyard.ui.gate.log_view import LogView
from forkyard.ui.theme import code_font
from forkyard.ui.widgets import Dialog, button, label
from forkyard.ui.widgets.fields import keep_typed

LINES_AT_ONCE = 1_000


def show_text(parent: QWidget, title: str, text: str) -> None:
    box = QPlainTextEdit(readOnly=True, tabChangesFocus=True)
    box.setAccessibleName(title)
    box.setFont(code_font())
    box.setUndoRedoEnabled(False)
    lines, filling = short_lines(printable(text)), QTimer(box)

    def add_more() -> None:
        if not (more := list(islice(lines, LINES_AT_ONCE))):
            filling.stop()
            return
        end = QTextCursor(box.document())
        end.movePosition(QTextCursor.MoveOperation.End)
        end.insertText("\n" + "\n".join(more))

    box.setPlainText("\n".join(islice(lines, LINES_AT_ONCE)))
    filling.timeout.connect(add_more)
    filling.start()
    copy = button("Copy all", lambda: QGuiApplication.clipboard().setText(text))
    _viewer(parent, title, box).footer.insertWidget(0, copy)


def show_log(
    context: Context, parent: QWidget, path: str, *, live: bool = False, run_id: str | None = None
) -> None:
    view = LogView(context)
    view.link_to_files(run_id)
    _viewer(parent, "The whole output", view)
    view.show_file(Path(path), live=live)


def show_picture(context: Context, parent: QWidget, path: str) -> None:
    def show(image: QImage | None) -> None:
        if image is None:
            frame.setText(printable(f"{path} can no longer be read."))
        else:
            frame.setPixmap(QPixmap.fromImage(image))

    frame = label("", "muted", wrap=True)
    frame.setAlignment(Qt.AlignmentFlag.AlignCenter)
    _viewer(parent, first_line(Path(path).name), frame)
    context.query(frame, "picture", attached(path, QSize(740, 430)), show)


def _viewer(parent: QWidget, title: str, content: QWidget) -> Dialog:
    dialog = Dialog(parent, title, "Close")
    dialog.cancel_button.hide()
    dialog.body.addWidget(content)
    dialog.resize(780, 560)
    dialog.open()
    return dialog


class ForkConversationDialog(Dialog):
    def __init__(self, context: Context, parent: QWidget, run_id: str, seq: int) -> None:
        super().__init__(parent, "Fork the conversation", "Start run")
        self._context, self._run_id, self._seq = context, run_id, seq
        about = (
            "A new run starts in a new fork, with the files as they were after this turn, and "
            "your messages and the final answers up to it. This run stays as it is."
        )
        self._prompt = QPlainTextEdit(tabChangesFocus=True)
        self._prompt.setAccessibleName("Prompt")
        self._prompt.setPlaceholderText("What should the agent do from here?")
        self.body.addWidget(label(about, "muted", wrap=True))
        self.body.addWidget(self._prompt)
        self._prompt.setFocus()
        keep_typed(context.saved, self._prompt, "fork", run_id, seq)
        Completion(context, self._prompt).run_id = run_id

    def submit(self) -> None:
        context, run_id, seq = self._context, self._run_id, self._seq
        text = self._prompt.toPlainText()
        context.act(
            "Forking the conversation",
            api.runs.fork_conversation(run_id, seq, text),
            **self.working(lambda run: context.open_run(run.id, "conversation")),
        )
