"""Paints the rows that are lines of code."""

from dataclasses import dataclass

from PySide6.QtCore import QRect, QRectF, Qt
from PySide6.QtGui import QFontMetrics, QPainter

from forkyard.diffs.colour.syntax import Spans
from forkyard.diffs.model import Kind, Line, Place, Row, Spot, Version
from forkyard.ui.diff.feed import Feed
from forkyard.ui.diff.painting.geometry import SIGN_WIDTH, Pane, Selection
from forkyard.ui.diff.painting.style import column_width, selection_fill, syntax_formats, tint
from forkyard.ui.diff.painting.text import ShapedLine
from forkyard.ui.theme import code_font, colours, icon, ui_font, zoomed

_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
_CENTRE = Qt.AlignmentFlag.AlignCenter
_KEPT_LINES = 400


@dataclass
class Highlights:
    """What is drawn over the diff itself."""

    selection: Selection
    query: str = ""
    match: Place | None = None
    commentable: tuple[int, Pane] | None = None  # The row under the mouse, by its y.


class CodePainter:
    def __init__(self, feed: Feed, highlights: Highlights) -> None:
        self._feed, self._highlights = feed, highlights
        self.follow_zoom()

    def follow_zoom(self) -> None:
        self._font, self._small = zoomed(code_font()), ui_font(11)
        self._metrics = QFontMetrics(self._font)
        self._shaped: dict[tuple[str, int, int, bool], tuple[Spans | None, ShapedLine]] = {}

    def shaped(self, version: Version, line: Line) -> ShapedLine:
        dark = colours().dark
        key = version.blob, line.number, line.start, dark
        spans = self._feed.colourer.spans(version, line)
        known = self._shaped.pop(key, None)
        if not known or known[0] != spans:
            flat, formats = spans or (), syntax_formats(dark)
            ranges = (
                (flat[at], flat[at + 1], formats[flat[at + 2]]) for at in range(0, len(flat), 3)
            )
            known = spans, ShapedLine(line.text, self._font, ranges)
        self._shaped[key] = known
        if len(self._shaped) > _KEPT_LINES:
            del self._shaped[next(iter(self._shaped))]
        return known[1]

    def paint(self, painter: QPainter, row: Row, pane: Pane, y: int, scroll: int) -> None:
        theme, side = colours(), pane.side_of(row)
        whole = QRect(pane.left, y, pane.right - pane.left, row.height)
        if not (line := pane.line_of(row)):
            painter.fillRect(whole, theme.panel)
            return
        if row.kind is Kind.CHANGED:
            painter.fillRect(whole, theme.good_fill if side else theme.bad_fill)
        view = self._feed.view
        height, wrap = (view.heights.line, view.wrap) if view else (row.height, 0)
        self._paint_gutter(painter, row._replace(height=height), pane, y)
        left, width = pane.text_left + line.column * column_width() - scroll, wrap * column_width()
        # A wrapped line is drawn once for each of its folds, each time further to the left.
        for fold, top in enumerate(range(y, y + row.height, height)):
            is_last = top + height >= y + row.height
            painter.setClipRect(
                QRectF(
                    pane.text_left, top, pane.right - pane.text_left if is_last else width, height
                )
            )
            self._paint_text(painter, row, pane, line, QRectF(left - fold * width, top, 0, height))
        painter.setClipping(False)

    def _paint_gutter(self, painter: QPainter, row: Row, pane: Pane, y: int) -> None:
        theme, side, changed = colours(), pane.side_of(row), row.kind is Kind.CHANGED
        selection = self._highlights.selection
        is_current = selection.is_at(row) and pane.side in (None, selection.side)
        if is_current:
            gutter = QRect(pane.left, y, pane.text_left - SIGN_WIDTH - pane.left + 2, row.height)
            painter.fillRect(gutter, tint(theme.accent, 0.16))
            painter.fillRect(pane.left, y, 2, row.height, theme.accent)
        painter.setFont(self._font)
        painter.setPen(theme.text if is_current else theme.muted if changed else theme.faint)
        for at, line in enumerate((row.old, row.new) if pane.side is None else (row.line(side),)):
            if line:
                area = QRect(
                    pane.left + at * pane.number_width, y, pane.number_width - 4, row.height
                )
                painter.drawText(area, _RIGHT, str(line.number))
        sign = QRect(pane.text_left - SIGN_WIDTH, y, SIGN_WIDTH, row.height)
        if self._highlights.commentable == (row.y, pane):
            button = QRect(sign.x() + 4, y + 2, 17, 17)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(theme.primary)
            painter.drawRoundedRect(button, 4, 4)
            icon("plus", theme.on_primary).paint(painter, button.adjusted(2, 2, -2, -2))
        elif changed:
            painter.setPen(theme.good if side else theme.bad)
            painter.drawText(sign, _CENTRE, "+" if side else "−")

    def _paint_text(
        self, painter: QPainter, row: Row, pane: Pane, line: Line, area: QRectF
    ) -> None:
        theme, side = colours(), pane.side_of(row)
        file = self._feed.contents.files[row.file]
        shaped = self.shaped(file.version(side), line)
        mark = tint(theme.good if side else theme.bad, 0.24 if theme.dark else 0.18)
        for start, end in line.marks:
            shaped.fill(
                painter, area.adjusted(0, 1, 0, -1), start - line.start, end - line.start, mark
            )
        if query := self._highlights.query:
            match = self._highlights.match
            is_here = match and match.spot == Spot(file.path, side, line.number)
            current = match.character - line.start if match and is_here else None
            shaped.fill_matches(painter, area, query, current)
        selection = self._highlights.selection
        ends = selection.ends()
        if ends and ends[0][0] <= row.y <= ends[1][0] and pane.side in (None, selection.side):
            start = ends[0][1] - line.start if ends[0][0] == row.y else 0
            left = shaped.x_of(start)
            right = shaped.x_of(len(line.text)) + column_width()
            if ends[1][0] == row.y:
                right = shaped.x_of(ends[1][1] - line.start)
            painter.fillRect(area.adjusted(left, 0, right, 0), selection_fill())
        painter.setPen(theme.text)
        shaped.draw(
            painter, area, (area.height() - self._metrics.height()) // 2 + self._metrics.ascent()
        )
        if line.note:
            painter.setFont(self._small)
            painter.setPen(theme.muted)
            after = shaped.x_of(len(line.text)) + 14
            painter.drawText(
                area.adjusted(after, 0, after + 200, 0), Qt.AlignmentFlag.AlignVCenter, line.note
            )
