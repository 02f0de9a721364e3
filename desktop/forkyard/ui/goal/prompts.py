"""What each task of a proposed list will be told, for the user to read before agreeing."""

from collections.abc import Sequence

from PySide6.QtGui import QTextCursor
from PySide6.QtWidgets import QPlainTextEdit

from forkyard.api.values.goals import Task
from forkyard.system.text import listing, printable
from forkyard.ui.conversation.markdown import text_format
from forkyard.ui.theme import colours, ui_font

_SHOWN_CHARACTERS = 10_000


class Prompts(QPlainTextEdit):
    def __init__(self) -> None:
        super().__init__(readOnly=True, tabChangesFocus=True, undoRedoEnabled=False)
        self.setAccessibleName("The tasks' prompts")
        self.setProperty("bare", True)
        self.document().setDocumentMargin(12)
        self._shown: object = None

    def show_tasks(self, tasks: Sequence[Task]) -> None:
        theme, top = colours(), self.verticalScrollBar().value()
        if (shown := (theme.dark, [task.spec for task in tasks])) == self._shown:
            return
        self._shown = shown
        self.clear()
        cursor = QTextCursor(self.document())
        cursor.beginEditBlock()
        for task in tasks:
            notes = [f"after {listing(task.after)}" if task.after else "", task.author]
            rest = " … Its card has the rest." if len(task.prompt) > _SHOWN_CHARACTERS else ""
            for text, font, colour in (
                (task.name, ui_font(bold=True), theme.text),
                ("".join(f" · {note}" for note in notes if note), ui_font(), theme.muted),
                (f"\n{task.prompt[:_SHOWN_CHARACTERS].strip()}{rest}\n\n", ui_font(), theme.text),
            ):
                cursor.insertText(printable(text), text_format(font, colour))
        cursor.endEditBlock()
        self.moveCursor(QTextCursor.MoveOperation.Start)
        self.verticalScrollBar().setValue(top)
