"""Edits one file of a run, in place of its diff."""

import re
from pathlib import Path

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QHideEvent, QKeySequence, QShortcut, QTextCursor
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from forkyard import api
from forkyard.api.client import Client
from forkyard.diffs.characters import TAB_COLUMNS
from forkyard.diffs.model import LINK_MODE, FileChange
from forkyard.system.errors import ForkyardError
from forkyard.system.text import byte_size
from forkyard.ui.context import Context
from forkyard.ui.diff.painting.style import column_width
from forkyard.ui.diff.wording import shown_name
from forkyard.ui.theme import code_font, ui_font, zoomed
from forkyard.ui.widgets import ElidedLabel, button, column, divider, label, named, row, set_tooltip

LARGEST_BYTES = 1_000_000
LONGEST_LINE = 10_000
_ELSEWHERE = "Open it in your own editor."


def editable_text(content: bytes, path: str) -> tuple[str, str]:
    """The text and its line ending. It refuses what saving would change unseen."""
    try:
        text = content.decode()
    except UnicodeDecodeError:
        raise ForkyardError(f"{path} is not UTF-8 text. {_ELSEWHERE}") from None
    ending = "\r\n" if "\r\n" in text else "\n"
    lines = text.split(ending)
    if any(re.search("[\r\n\0\u2028\u2029\ufdd0\ufdd1]", line) for line in lines):
        raise ForkyardError(f"{path} has mixed line endings. {_ELSEWHERE}")
    if max(map(len, lines)) > LONGEST_LINE:
        raise ForkyardError(f"{path} has a line of over {LONGEST_LINE:,} characters. {_ELSEWHERE}")
    return "\n".join(lines), ending


def read_editable(core: Client, repository: Path, file: FileChange) -> tuple[str, str]:
    if not file.new.blob or file.is_submodule or file.new.mode == LINK_MODE:
        raise ForkyardError(f"{file.path} is deleted, or is no plain file.")
    if file.new.size > LARGEST_BYTES:
        raise ForkyardError(f"{file.path} is over {byte_size(LARGEST_BYTES)}. {_ELSEWHERE}")
    return editable_text(core.call(api.diffs.blob(str(repository), file.new.blob)), file.path)


class FileEditor(QWidget):
    saved = Signal(bytes)
    closed = Signal()

    def __init__(
        self, context: Context, run_id: str, file: FileChange, read: tuple[str, str], line: int
    ) -> None:
        super().__init__()
        self.run_id, self.file = run_id, file
        self._kept, self._about = context.saved, ("file", run_id, file.path, file.new.blob)
        text, self._ending = read
        self.box = named(QPlainTextEdit(self._kept.text(*self._about) or text), "File")
        self.box.setProperty("bare", True)
        self.box.setFont(zoomed(code_font()))
        self.box.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        self.box.setTabStopDistance(TAB_COLUMNS * column_width())
        self._place = label("", "muted")
        self._keeping = QTimer(self, singleShot=True, interval=400)
        self._keeping.timeout.connect(self._keep)
        self.box.textChanged.connect(self._keeping.start)
        self.box.cursorPositionChanged.connect(self._show_place)
        save = button("Save", self._save, primary=True)
        set_tooltip(save, "Ctrl+S. Escape goes back, and keeps what you typed for later.")
        name = ElidedLabel(shown_name(file.path), font=ui_font(bold=True))
        bar = row(
            name,
            self._place,
            None,
            button("Drop my changes", self.finish),
            save,
            margins=(12, 4, 8, 4),
        )
        self.setLayout(column(bar, divider(), self.box, spacing=0))
        self.setFocusProxy(self.box)
        for keys, handler in (("Ctrl+S", self._save), ("Escape", self.closed.emit)):
            QShortcut(
                QKeySequence(keys),
                self,
                handler,
                context=Qt.ShortcutContext.WidgetWithChildrenShortcut,
            )
        self.box.setTextCursor(QTextCursor(self.box.document().findBlockByNumber(line - 1)))
        self._show_place()
        QTimer.singleShot(0, self.box, self.box.centerCursor)

    def finish(self) -> None:
        self._keeping.stop()
        self._kept.keep_text("", *self._about)
        self.closed.emit()

    def hideEvent(self, event: QHideEvent) -> None:
        if self._keeping.isActive():
            self._keep()

    def _text(self) -> str:
        # toPlainText would turn no-break spaces into plain ones.
        return re.sub("[\u2028\u2029]", "\n", self.box.document().toRawText())

    def _keep(self) -> None:
        self._keeping.stop()
        self._kept.keep_text(self._text(), *self._about)

    def _save(self) -> None:
        self.saved.emit(self._text().replace("\n", self._ending).encode())

    def _show_place(self) -> None:
        self._place.setText(f"line {self.box.textCursor().blockNumber() + 1:,}")
