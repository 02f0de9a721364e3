"""Edits one file of a run, in place of its diff."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QWidget

from forkyard.diffs.files.reading import LARGEST_BYTES
from forkyard.diffs.model import LINK_MODE, SUBMODULE_MODE
from forkyard.system.text import byte_size
from forkyard.ui.context import Context
from forkyard.ui.diff.wording import shown_name
from forkyard.ui.files.contents import Contents
from forkyard.ui.files.editor import Editor
from forkyard.ui.theme import ui_font
from forkyard.ui.widgets import ElidedLabel, button, column, divider, row, set_tooltip


def why_not_editable(contents: Contents) -> str:
    if contents.text:
        return "Git ignores it" if contents.file.is_ignored else contents.text.why_fixed
    if contents.file.version.mode in (LINK_MODE, SUBMODULE_MODE):
        return "It is no plain file"
    if contents.file.content is None:
        return f"It is over {byte_size(LARGEST_BYTES)}"
    return "It is not text"


class FileEditor(QWidget):
    closed = Signal()

    def __init__(self, context: Context, run_id: str, contents: Contents, line: int) -> None:
        super().__init__()
        self.run_id, self.version = run_id, contents.file.version
        self.editor = Editor(context)
        self.editor.view.set_editable(True)
        self.editor.show_file(run_id, contents)
        self.editor.view.go_to(line)
        save = button("Save", self.editor.save, primary=True)
        set_tooltip(save, "Ctrl+S. Escape goes back, and keeps what you typed for later.")
        name = ElidedLabel(shown_name(contents.path), font=ui_font(bold=True))
        bar = row(name, None, button("Drop my changes", self.finish), save, margins=(12, 4, 8, 4))
        self.setLayout(column(bar, divider(), self.editor, spacing=0))
        self.setFocusProxy(self.editor)

    def finish(self) -> None:
        self.editor.drop_changes()
        self.closed.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.closed.emit()
        else:
            super().keyPressEvent(event)
