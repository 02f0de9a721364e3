"""A box for a prompt, which takes pasted, dropped and chosen images and files."""

import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from PySide6.QtCore import QMimeData, QSize, Qt, Signal
from PySide6.QtGui import QImage, QKeyEvent, QPixmap, QTextOption
from PySide6.QtWidgets import QFileDialog, QMenu, QPlainTextEdit, QPushButton, QWidget
from shiboken6 import isValid

from forkyard.servers.transfers import upload
from forkyard.system import folders
from forkyard.system.errors import ForkyardError
from forkyard.system.text import first_line, plural
from forkyard.ui.background.activity import Activity, StoppedError
from forkyard.ui.context import Context
from forkyard.ui.conversation.completion import Completion
from forkyard.ui.conversation.issues import IssueChips
from forkyard.ui.conversation.pictures import attached, picture
from forkyard.ui.theme import icon
from forkyard.ui.widgets import (
    action,
    button,
    clear,
    column,
    icon_button,
    menu_button,
    row,
    set_tooltip,
)
from forkyard.ui.widgets.labels import badge

CHIPS_SHOWN = 3
CHAT_LINES = 8
LONGEST_WORD = 5000
PASTED_SECONDS = 30 * 24 * 3600


class _Editor(QPlainTextEdit):
    submitted = Signal()
    image_pasted = Signal(QImage)
    files_pasted = Signal(list)

    def __init__(self, enter_submits: bool) -> None:
        super().__init__()
        self._enter_submits = enter_submits
        self.setTabChangesFocus(True)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        keys, is_enter = Qt.KeyboardModifier, event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter)
        if is_enter and event.modifiers() & keys.ShiftModifier:
            self.insertPlainText("\n")
        elif is_enter and (self._enter_submits or event.modifiers() & keys.ControlModifier):
            self.submitted.emit()
        else:
            super().keyPressEvent(event)

    def canInsertFromMimeData(self, source: QMimeData) -> bool:
        return source.hasImage() or source.hasUrls() or super().canInsertFromMimeData(source)

    def insertFromMimeData(self, source: QMimeData) -> None:
        if files := [Path(url.toLocalFile()) for url in source.urls() if url.isLocalFile()]:
            self.files_pasted.emit(files)
        # A spreadsheet offers a picture of its cells too, but their text is what is meant.
        elif source.hasImage() and (source.hasUrls() or not source.text().strip()):
            self.image_pasted.emit(QImage(source.imageData()))
        else:
            self.prepare_for(source.text())
            super().insertFromMimeData(source)

    def prepare_for(self, text: str) -> None:
        # Qt looks for a word's end again at each line: a pasted megabyte of base64 took 30 s.
        if max(map(len, text.split()), default=0) > LONGEST_WORD:
            self.setWordWrapMode(QTextOption.WrapMode.WrapAnywhere)


class Composer(QWidget):
    """Ctrl+Enter submits. As a `chat` box it grows with its text, and Enter or a button sends."""

    submitted = Signal()
    changed = Signal()

    def __init__(self, context: Context, *, chat: bool = False) -> None:
        super().__init__()
        self._context = context
        self._attachments: list[Path] = []
        self._saving = 0
        self._uploads: list[Activity] = []
        self._originals: dict[Path, Path] = {}  # Of the copies on a server.
        self._submit_when_saved = False
        self.editor = _Editor(enter_submits=chat)
        self.completion = Completion(context, self.editor)
        self.issues = IssueChips(context, self.editor, closes=not chat)
        self.completion.issue_chosen.connect(self.issues.add)
        self.issues.changed.connect(self.changed)
        self.issues.began.connect(self._begin_saving)
        self.issues.arrived.connect(self._end_saving)
        self.issues.failed.connect(self._fail_saving)
        self._comments = badge("")
        self.editor.setAccessibleName("Message" if chat else "Prompt")
        self.editor.submitted.connect(self._submit)
        self.editor.textChanged.connect(self.changed)
        self.editor.image_pasted.connect(self._keep_image)
        self.editor.files_pasted.connect(self.attach)
        self.setFocusProxy(self.editor)
        self._chips = row(spacing=4)
        if chat:
            self._lay_out_chat()
        else:
            attach = button("Attach…", self._choose_files, flat=True)
            attach.setIcon(icon("paperclip"))
            set_tooltip(attach, "Attach images or files. You can also paste or drop them.")
            self.controls = row(attach, self.issues, self._chips, None)
            self.setLayout(column(self.editor, self.controls, spacing=4))

    def text(self) -> str:
        # toPlainText would turn no-break spaces into plain ones.
        return self.editor.document().toRawText().replace("\u2029", "\n")

    def set_text(self, text: str) -> None:
        self.editor.prepare_for(text)
        self.editor.setPlainText(text)
        self.editor.moveCursor(self.editor.textCursor().MoveOperation.End)

    @property
    def has_comments(self) -> bool:
        return bool(self._comments.text())

    def show_comments(self, count: int) -> None:
        """Those that go with the next message."""
        self._comments.setText(plural(count, "comment") if count else "")
        self._comments.setVisible(bool(count))
        self._fit_to_text()

    def set_placeholder(self, text: str) -> None:
        self.editor.setPlaceholderText(text)
        self.editor.viewport().update()

    def attachments(self) -> list[Path]:
        return list(self._attachments)

    def attach(self, files: Sequence[Path]) -> None:
        """Files of this machine. A server is sent a copy."""
        if self._context.server:
            for file in files:
                self._upload(file)
        else:
            self.set_attachments([*self._attachments, *files])

    def stop_uploads(self) -> None:
        """For when the box turns to another message, which those files are not for."""
        self._submit_when_saved = False
        self.issues.turn_to_another_message()
        for activity in self._uploads:
            activity.cancel()

    @property
    def is_waiting(self) -> bool:
        return bool(self._saving)

    def holds_back(self) -> bool:
        """Whether a file of this message is still on its way. Then it submits once that is in."""
        self._submit_when_saved = bool(self._saving)
        return self._submit_when_saved

    def set_attachments(self, files: Sequence[Path]) -> None:
        self._attachments = list(dict.fromkeys(files))
        clear(self._chips)
        for path in self._attachments[:CHIPS_SHOWN]:
            chip = button(f"{first_line(path.name, 24)}  ×", partial(self._detach, path))
            chip.setIcon(icon("file"))
            small = partial(self._picture, path, QSize(28, 16))
            self._context.load(chip, "picture", small, partial(_show_on, chip))
            chip.setAccessibleName(f"Remove {path.name}")
            set_tooltip(chip, f"Remove {path}")
            self._chips.addWidget(chip)
        if rest := self._attachments[CHIPS_SHOWN:]:
            menu = QMenu()
            for path in rest:
                action(menu, f"Remove {path.name}", partial(self._detach, path))
            self._chips.addWidget(menu_button(f"{len(rest)} more", menu, flat=True))
        self.changed.emit()

    def _picture(self, path: Path, size: QSize) -> QImage | None:
        """It blocks. A draft's or an earlier message's file may be only on the server."""
        if self._context.server and path not in self._originals:
            return self._context.core.call(attached(path.as_posix(), size))
        return picture(self._originals.get(path, path), size)

    def _lay_out_chat(self) -> None:
        self._send = button("Send", self._submit)
        attach = icon_button("paperclip", "Attach images or files", self._choose_files)
        self.controls = controls = row(
            attach, self._comments, self.issues, None, self._send, spacing=6
        )
        self.setLayout(column(row(self._chips, None), self.editor, controls, spacing=4))
        self._comments.hide()
        self.editor.document().documentLayout().documentSizeChanged.connect(self._fit_to_text)
        self.changed.connect(self._fit_to_text)
        self._fit_to_text()

    def _fit_to_text(self) -> None:
        editor = self.editor
        editor.ensurePolished()
        lines = max(1, min(int(editor.document().size().height()), CHAT_LINES))
        frame = editor.contentsMargins()
        edges = frame.top() + frame.bottom() + 2 * int(editor.document().documentMargin()) + 2
        editor.setFixedHeight(lines * editor.fontMetrics().lineSpacing() + edges)
        self._send.setEnabled(
            bool(self._attachments) or self.has_comments or not editor.document().isEmpty()
        )

    def _detach(self, path: Path) -> None:
        self.set_attachments([each for each in self._attachments if each != path])

    def _choose_files(self) -> None:
        dialog = QFileDialog(self, "Attach images or files")
        dialog.setFileMode(QFileDialog.FileMode.ExistingFiles)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.filesSelected.connect(lambda names: self.attach([Path(name) for name in names]))
        dialog.open()

    def _submit(self) -> None:
        if not self.holds_back():
            self.submitted.emit()

    def _keep_image(self, image: QImage) -> None:
        def saved(path: Path) -> None:
            self.attach([path])
            self._end_saving()

        key = secrets.token_hex(3)
        self._saving += 1
        self._context.load(self, key, lambda: _saved(image, key), saved, self._fail_saving)

    def _upload(self, file: Path) -> None:
        def ended(there: Path | Exception) -> None:
            if not isValid(self):
                return
            self._uploads.remove(activity)
            if isinstance(there, Exception) or activity.cancelled:
                self._fail_saving(there if isinstance(there, Exception) else StoppedError())
                return
            self._originals[there] = file
            self.set_attachments([*self._attachments, there])
            self._end_saving()

        self._saving += 1
        sending = partial(upload, self._context.core, file)
        activity = self._context.act_in_steps(f"Attaching {file.name}", sending, ended, ended)
        self._uploads.append(activity)

    def _begin_saving(self) -> None:
        self._saving += 1

    def _end_saving(self) -> None:
        self._saving -= 1
        if self._submit_when_saved:
            self._submit()

    def _fail_saving(self, error: Exception) -> None:
        self._saving, self._submit_when_saved = self._saving - 1, False
        self._context.report(error)


def _show_on(chip: QPushButton, image: QImage | None) -> None:
    if image is not None:
        chip.setIcon(QPixmap.fromImage(image))
        chip.setIconSize(image.deviceIndependentSize().toSize())


def _saved(image: QImage, key: str) -> Path:
    # Sending copies an image, so an old one here is of no more use.
    for old in folders.data("pasted").glob("image-*.png"):
        with suppress(OSError):
            if time.time() - old.stat().st_mtime > PASTED_SECONDS:
                old.unlink()
    path = folders.data("pasted") / f"image-{key}.png"
    if not image.save(str(path)):
        raise ForkyardError(f"Cannot save the pasted image as {path}. Is the disk full?")
    return path
