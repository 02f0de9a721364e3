"""Labels and tooltips. Left alone, Qt would guess that a user's or an agent's text is HTML."""

import html
from typing import TypeVar

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QFont, QPainter, QPaintEvent
from PySide6.QtWidgets import QLabel, QWidget

from forkyard.system.text import printable
from forkyard.ui.theme import Tone, ui_font

TOOLTIP_LIMIT = 2000
Widget = TypeVar("Widget", bound=QWidget)


def label(
    text: str = "",
    tone: Tone = "text",
    *,
    font: QFont | None = None,
    wrap: bool = False,
    selectable: bool = False,
) -> QLabel:
    made = QLabel()
    _set_up(made, text, tone, font)
    made.setWordWrap(wrap)
    if selectable:
        made.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    return made


def badge(text: str) -> QLabel:
    made = label(text, "muted", font=ui_font(12))
    made.setProperty("surface", "badge")
    made.setFixedHeight(20)
    return made


class ElidedLabel(QLabel):
    """One line that shrinks to the room it has."""

    def __init__(self, text: str = "", tone: Tone = "text", *, font: QFont | None = None) -> None:
        super().__init__()
        _set_up(self, text, tone, font)

    def minimumSizeHint(self) -> QSize:
        return QSize(0, super().minimumSizeHint().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        area = self.contentsRect()
        line = self.text().replace("\n", " ")
        shown = self.fontMetrics().elidedText(line, Qt.TextElideMode.ElideRight, area.width() + 1)
        with QPainter(self) as painter:
            painter.drawText(area, int(self.alignment()), shown)


def named(widget: Widget, name: str) -> Widget:
    """Give a widget the name that a screen reader says."""
    widget.setAccessibleName(name)
    return widget


def tooltip(text: str) -> str:
    """Markup that shows `text` as it is, for setToolTip and ToolTipRole."""
    shown = printable(text[:TOOLTIP_LIMIT]) + ("…" if len(text) > TOOLTIP_LIMIT else "")
    return f'<p style="white-space:pre-wrap">{html.escape(shown)}</p>' if shown else ""


def set_tooltip(widget: QWidget, text: str) -> None:
    widget.setToolTip(tooltip(text))


def literal(text: str) -> str:
    """For a button, menu or tab, where & would mark a shortcut and a tab would start one."""
    return printable(text).replace("&", "&&").replace("\t", " ")


def set_style(widget: QWidget, **properties: object) -> None:
    """Change properties that the style sheet reads: tone, surface, primary, danger, link, bare."""
    if any(widget.property(name) != value for name, value in properties.items()):
        for name, value in properties.items():
            widget.setProperty(name, value)
        widget.style().unpolish(widget)
        widget.style().polish(widget)
        widget.update()


def _set_up(made: QLabel, text: str, tone: Tone, font: QFont | None) -> None:
    made.setTextFormat(Qt.TextFormat.PlainText)
    made.setText(printable(text))
    made.setProperty("tone", tone)
    if font:
        made.setFont(font)
