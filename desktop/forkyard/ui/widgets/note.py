"""A tinted line of text with an icon, and what can be done about it."""

from typing import Literal

from PySide6.QtCore import Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QFrame, QWidget

from forkyard.ui.theme import ICON_SIZE, Tone, colours, icon
from forkyard.ui.widgets.labels import label, set_tooltip
from forkyard.ui.widgets.layouts import row
from forkyard.ui.widgets.wording import for_the_window

Kind = Literal["info", "warn", "bad"]
_LOOKS: dict[Kind, tuple[str, Tone]] = {
    "info": ("info", "accent"),
    "warn": ("triangle-alert", "warn"),
    "bad": ("circle-alert", "bad"),
}


class Mark(QWidget):
    """An icon that follows the theme."""

    def __init__(self, name: str, tone: Tone) -> None:
        super().__init__()
        self._name, self._tone = name, tone
        self.setFixedSize(ICON_SIZE, ICON_SIZE)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            icon(self._name, colours().of(self._tone)).paint(painter, self.rect())


class Note(QFrame):
    def __init__(self, kind: Kind, text: str, *buttons: QWidget, lines: int = 3) -> None:
        """A text of more than about `lines` is cut short, and is whole in the tooltip."""
        super().__init__()
        self.setProperty("surface", kind)
        whole = for_the_window(text[:10_000])
        shown = "\n".join(whole[: lines * 130].split("\n")[:lines])
        words = label(shown + ("…" if shown != whole else ""), wrap=True, selectable=True)
        words.setMinimumWidth(80)
        if shown != text:
            set_tooltip(words, text)
        line = row(Mark(*_LOOKS[kind]), words, *buttons, margins=(10, 6, 8, 6))
        line.setStretch(1, 1)
        for each in buttons:
            line.setAlignment(each, Qt.AlignmentFlag.AlignVCenter)
        self.setLayout(line)
