"""A terminal's styles in the window's themes."""

from functools import lru_cache

from PySide6.QtGui import QColor, QFont, QTextCharFormat

from forkyard.diffs.logs.ansi import Colour, LogLine, Span
from forkyard.ui.diff.painting.style import tint
from forkyard.ui.diff.painting.text import ShapedLine
from forkyard.ui.theme import code_font, colours

_MAGENTA, _CYAN = ("#8a3fc4", "#d0a0f5"), ("#0b7285", "#5fd0d6")


def shape(line: LogLine) -> ShapedLine:
    dark = colours().dark
    formats = ((s.start, s.end, _format(s._replace(start=0, end=0), dark)) for s in line.spans)
    return ShapedLine(line.text, code_font(), formats)


@lru_cache(maxsize=512)
def _format(span: Span, dark: bool) -> QTextCharFormat:
    style = QTextCharFormat()
    colour = _readable(span.colour, dark)
    style.setForeground(tint(colour, 0.65) if span.dim else colour)
    if span.background is not None:
        # A wash, under the theme's own text colour: any pair of colours stays readable.
        style.setBackground(tint(_readable(span.background, dark), 0.3))
        style.setForeground(colours().text)
    if span.bold:
        style.setFontWeight(QFont.Weight.Bold)
    style.setFontItalic(span.italic)
    style.setFontUnderline(span.underline)
    return style


def _readable(colour: Colour, dark: bool) -> QColor:
    theme = colours()
    if colour is None:
        return theme.text
    if isinstance(colour, int):
        named = theme.muted, theme.bad, theme.good, theme.warn, theme.accent
        return (*named, QColor(_MAGENTA[dark]), QColor(_CYAN[dark]), theme.text)[colour % 8]
    exact = QColor(colour)
    lightness = max(exact.lightnessF(), 0.55) if dark else min(exact.lightnessF(), 0.38)
    return QColor.fromHslF(exact.hslHueF(), exact.hslSaturationF(), lightness)
