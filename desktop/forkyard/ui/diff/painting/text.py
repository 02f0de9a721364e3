"""One shaped line of code or of a log."""

from collections.abc import Iterable
from itertools import islice
from typing import cast

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QPainter, QTextCharFormat, QTextLayout, QTextOption

from forkyard.diffs.characters import TAB_COLUMNS, occurrences
from forkyard.ui.diff.painting.style import column_width, match_fill

_MATCHES_SHOWN = 100


class ShapedLine:
    """Offsets are Python's characters. Qt counts one beyond U+FFFF as two."""

    def __init__(
        self, text: str, font: QFont, formats: Iterable[tuple[int, int, QTextCharFormat]] = ()
    ) -> None:
        self.text = text
        self._has_pairs = not text.isascii() and max(text) > "\uffff"
        option = QTextOption()
        option.setWrapMode(QTextOption.WrapMode.NoWrap)
        option.setTextDirection(Qt.LayoutDirection.LeftToRight)
        option.setTabStopDistance(TAB_COLUMNS * column_width())
        ranges = []
        for start, end, style in formats:
            each = QTextLayout.FormatRange()
            each.start = first = self._units(start)
            each.length, each.format = self._units(end) - first, style
            ranges.append(each)
        self._layout = QTextLayout(text, font)
        self._layout.setTextOption(option)
        self._layout.setCacheEnabled(True)
        self._layout.setFormats(ranges)
        self._layout.beginLayout()
        self._line = self._layout.createLine()
        self._layout.endLayout()

    def x_of(self, character: int) -> float:
        units = self._units(max(min(character, len(self.text)), 0))
        return cast(tuple[float, int], self._line.cursorToX(units))[0]

    def character_at(self, x: float) -> int:
        units = self._line.xToCursor(x)
        if not self._has_pairs:
            return units
        return len(self.text.encode("utf-16-le")[: 2 * units].decode("utf-16-le", "ignore"))

    def fill(self, painter: QPainter, area: QRectF, start: int, end: int, colour: QColor) -> None:
        """Colour what is behind some characters. `area` starts where the text does."""
        left, right = self.x_of(start), self.x_of(end)
        painter.fillRect(QRectF(area.x() + left, area.y(), right - left, area.height()), colour)

    def fill_matches(
        self, painter: QPainter, area: QRectF, query: str, current: int | None
    ) -> None:
        starts = set(islice(occurrences(self.text, query), _MATCHES_SHOWN))
        for start in starts if current is None else starts | {current}:
            self.fill(painter, area, start, start + len(query), match_fill(start == current))

    def draw(self, painter: QPainter, area: QRectF, baseline: float) -> None:
        # By the baseline, as a fallback font can make a line taller.
        self._layout.draw(painter, QPointF(area.x(), area.y() + baseline - self._line.ascent()))

    def _units(self, characters: int) -> int:
        if not self._has_pairs:
            return characters
        return len(self.text[:characters].encode("utf-16-le")) // 2


def word_around(text: str, character: int) -> tuple[int, int]:
    def in_word(at: int) -> bool:
        return 0 <= at < len(text) and (text[at].isalnum() or text[at] == "_")

    start = end = character
    while in_word(start - 1):
        start -= 1
    while in_word(end):
        end += 1
    return start, end
