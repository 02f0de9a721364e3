"""The colours and sizes of code."""

from functools import cache

from PySide6.QtGui import QColor, QFontMetricsF, QTextCharFormat

from forkyard.diffs.colour.syntax import Syntax
from forkyard.diffs.model import Heights
from forkyard.ui.theme import code_font, colours, zoom_steps

HEADER_HEIGHT = 32

# Light, then dark.
_SYNTAX = {
    Syntax.KEYWORD: ("#b8202f", "#ff8a82"),
    Syntax.OPERATOR: ("#b8202f", "#ff8a82"),
    Syntax.STRING: ("#0c4583", "#a8d4ff"),
    Syntax.CONSTANT: ("#0b57b8", "#7fbfff"),
    Syntax.COMMENT: ("#5c6575", "#9aa3b2"),
    Syntax.FUNCTION: ("#7040c4", "#d0abff"),
    Syntax.TYPE: ("#8f4500", "#ffb36b"),
    Syntax.TAG: ("#12652f", "#86e29b"),
}


def line_height() -> int:
    return 20 + 3 * zoom_steps() // 2


def heights() -> Heights:
    return Heights(line=line_height(), header=HEADER_HEIGHT, gap=26, note=44, image=230)


def column_width() -> float:
    return column_width_at(zoom_steps())


@cache
def column_width_at(steps: int) -> float:
    return QFontMetricsF(code_font(12 + steps)).horizontalAdvance("0" * 100) / 100


@cache
def syntax_formats(dark: bool) -> dict[int, QTextCharFormat]:
    formats: dict[int, QTextCharFormat] = {}
    for syntax, choices in _SYNTAX.items():
        formats[syntax] = QTextCharFormat()
        formats[syntax].setForeground(QColor(choices[dark]))
    return formats


def tint(colour: QColor, strength: float) -> QColor:
    result = QColor(colour)
    result.setAlphaF(strength)
    return result


def selection_fill() -> QColor:
    return tint(colours().accent, 0.32 if colours().dark else 0.22)


def match_fill(current: bool) -> QColor:
    return tint(QColor("#ff9a1f" if current else "#f2c744"), 0.55 if current else 0.3)
