"""Paints a terminal's cells."""

import math
from functools import lru_cache

from PySide6.QtCore import QPoint, QPointF, QRect, QSize
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter, QRawFont

from forkyard.ui.terminal.emulator import Cell, Emulator, Frame, Rgb, Span, Style
from forkyard.ui.theme import code_font, colours, zoomed

_MARGIN = QPoint(12, 4)
# Magenta and cyan, which the themes lack, then the darkest and the lightest grey.
_MORE_COLOURS = {
    False: ("#8a3fc4", "#0b7285", "#1c2028", "#7a8291"),
    True: ("#d0a0f5", "#5fd0d6", "#3a404c", "#e4e7ec"),
}


def use_theme(emulator: Emulator) -> None:
    theme = colours()
    magenta, cyan, black, white = map(QColor, _MORE_COLOURS[theme.dark])
    hues = [theme.bad, theme.good, theme.warn, theme.accent, magenta, cyan]
    named = [black, *hues, white, theme.muted, *(hue.lighter(112) for hue in hues), white]
    emulator.set_colours(_rgb(theme.text), _rgb(theme.canvas), list(map(_rgb, named)))


class Grid:
    """Where each cell is, in the font of the moment."""

    def __init__(self) -> None:
        self._font = zoomed(code_font())
        metrics = QFontMetricsF(self._font)
        self._width, self._ascent = metrics.horizontalAdvance("M"), round(metrics.ascent())
        self._height = round(metrics.height())

    def fitting(self, room: QSize) -> tuple[int, int]:
        columns = int((room.width() - _MARGIN.x()) / self._width)
        return max(columns, 10), max((room.height() - _MARGIN.y()) // self._height, 2)

    def cell_at(self, point: QPoint) -> Cell:
        inside = point - _MARGIN
        return math.floor(inside.x() / self._width), inside.y() // self._height

    def area(self, column: int, row: int, width: int = 1) -> QRect:
        left, right = (round(each * self._width) for each in (column, column + width))
        return QRect(left, row * self._height, right - left, self._height).translated(_MARGIN)

    def paint(self, painter: QPainter, frame: Frame, has_focus: bool, composing: str) -> None:
        """`composing` is what an input method has not committed yet."""
        painter.fillRect(painter.viewport(), QColor(*frame.background))
        for row, line in enumerate(frame.lines):
            for span in line:
                if background := span.style.background:
                    painter.fillRect(self.area(span.column, row, span.width), QColor(*background))
        tint = QColor(colours().accent)
        tint.setAlphaF(0.3)
        for row, columns in frame.selected.items():
            painter.fillRect(self.area(columns.start, row, len(columns)), tint)
        style = None
        for row, line in enumerate(frame.lines):
            for span in line:
                if span.text.strip() or span.style.underline:
                    if span.style != style:
                        self._use(painter, style := span.style)
                    self._write_span(painter, span, row)
        if frame.cursor and composing:
            self._paint_composing(painter, frame.cursor, composing)
        elif frame.cursor:
            self._paint_cursor(painter, frame, frame.cursor, has_focus)

    def _paint_composing(self, painter: QPainter, cursor: Cell, text: str) -> None:
        width = QFontMetricsF(self._font).horizontalAdvance(text) / self._width
        painter.fillRect(self.area(*cursor, math.ceil(width)), colours().selected)
        self._use(painter, Style(_rgb(colours().text), underline=True))
        self._write(painter, *cursor, text)

    def _paint_cursor(self, painter: QPainter, frame: Frame, cursor: Cell, has_focus: bool) -> None:
        column, row = cursor
        under = Span(column, 1, "", Style(frame.background))
        for span in frame.lines[row]:
            if 0 <= (at := column - span.column) < span.width:
                one = Span(column, 1, span.text[at : at + 1], span.style)
                under = span if span.is_single else one
        area, colour = self.area(under.column, row, under.width), colours().accent
        match frame.cursor_shape if has_focus else "hollow":
            case "bar":
                painter.fillRect(area.adjusted(0, 0, 2 - area.width(), 0), colour)
            case "underline":
                painter.fillRect(area.adjusted(0, area.height() - 2, 0, 0), colour)
            case "hollow":
                painter.setPen(colour)
                painter.drawRect(area.adjusted(0, 0, -1, -1))
            case _:
                painter.fillRect(area, colour)
                self._use(painter, under.style._replace(colour=frame.background, faint=False))
                self._write(painter, under.column, row, under.text)

    def _use(self, painter: QPainter, style: Style) -> None:
        marks = style.bold, style.italic, style.underline, style.struck
        painter.setFont(_font(self._font.pixelSize(), *marks))
        painter.setPen(QColor(*style.colour, 160 if style.faint else 255))

    def _write_span(self, painter: QPainter, span: Span, row: int) -> None:
        if span.is_single or span.text.isascii() or all(map(_is_in_font, set(span.text))):
            self._write(painter, span.column, row, span.text)
            return
        for column, character in enumerate(span.text, span.column):
            if character != " ":  # Another font's characters have other widths.
                self._write(painter, column, row, character)

    def _write(self, painter: QPainter, column: int, row: int, text: str) -> None:
        x, y = _MARGIN.x() + column * self._width, _MARGIN.y() + row * self._height
        painter.drawText(QPointF(x, y + self._ascent), text)


@lru_cache(maxsize=4096)
def _is_in_font(character: str) -> bool:
    # Qt would draw a soft hyphen or a direction mark with no width.
    return character.isprintable() and QRawFont.fromFont(code_font()).supportsCharacter(
        ord(character)
    )


@lru_cache(maxsize=64)
def _font(size: int, bold: bool, italic: bool, underline: bool, struck: bool) -> QFont:
    font = code_font(size)
    font.setBold(bold)
    font.setItalic(italic)
    font.setUnderline(underline)
    font.setStrikeOut(struck)
    return font


def _rgb(colour: QColor) -> Rgb:
    return colour.red(), colour.green(), colour.blue()
