"""How each kind of entry looks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import QPointF, QRect, QRectF, QSizeF, Qt
from PySide6.QtGui import (
    QAbstractTextDocumentLayout,
    QColor,
    QFontMetrics,
    QGuiApplication,
    QImage,
    QPainter,
    QPalette,
    QTextCursor,
)

from forkyard.api.values.seats import Entry
from forkyard.ui.conversation.documents import PREVIEW_CHARACTERS, Surroundings, document_of
from forkyard.ui.conversation.markdown import (
    panels_of,
)
from forkyard.ui.theme import colours, icon, ui_font

LINK_HEIGHT = 20
_TOOL_ICONS = {
    "read": "file-text",
    "edit": "pencil",
    "command": "terminal",
    "search": "search",
    "subagent": "users",
}
_MARGINS = {"call": 3, "remark": 4, "handoff": 14, "rewind": 10, "turn": 4, "said": 8}


@dataclass(frozen=True)
class Link:
    text: str
    follow: Callable[[], object]
    picture: QImage | None = None  # Shown in place of the text.
    in_corner: bool = False  # Beside the heading, where it takes no line of its own.


def estimated_height(entry: Entry) -> int:
    if entry.kind not in ("said", "prompt"):
        return 24
    text = entry.text[: PREVIEW_CHARACTERS if entry.kind == "prompt" else None]
    return 30 + 19 * (text.count("\n") + len(text) // 100)


class Block:
    """An entry, laid out for one width. Its coordinates start at its own top left."""

    def __init__(
        self, entry: Entry, links: Sequence[Link], width: int, is_open: bool, around: Surroundings
    ) -> None:
        self.entry, self.width = entry, width
        self._card = _card_colour(entry)
        self._icon = _icon_name(entry)
        self._indent = 24 * entry.subagent
        inset = 12 if self._card else 0
        margin = _MARGINS.get(entry.kind, 6)
        self._margin = margin
        left = self._indent + inset + (24 if self._icon else 0)
        self.origin = QPointF(left, margin + inset * 3 // 4)
        room = max(int(width - self.origin.x() - inset), 40)
        self.document = document_of(entry, room, is_open, around)
        self.document.setTextWidth(room)
        self._panels = panels_of(self.document)
        self.links: list[tuple[QRectF, Link]] = []
        below = [link for link in links if link.picture is None and not link.in_corner]
        bottom = self._place(below, room)
        for link in (link for link in links if link.in_corner):
            wide = QFontMetrics(ui_font(12)).horizontalAdvance(link.text) + 2
            corner = self.origin + QPointF(room - wide, -2)
            self.links.append((QRectF(corner, QSizeF(wide, LINK_HEIGHT)), link))
        bottom = self._place_pictures(links, room, bottom)
        for panel in self._panels if entry.kind == "said" else ():
            if panel.is_code:
                corner = panel.area.topRight() + self.origin + QPointF(-38, 2)
                copy = Link("Copy", partial(QGuiApplication.clipboard().setText, panel.text))
                self.links.append((QRectF(corner, QSizeF(34, LINK_HEIGHT)), copy))
        self.height = int(bottom + self.origin.y())

    def position_at(self, point: QPointF) -> int:
        layout = self.document.documentLayout()
        return max(layout.hitTest(point - self.origin, Qt.HitTestAccuracy.FuzzyHit), 0)

    def address_at(self, point: QPointF) -> str:
        return self.document.documentLayout().anchorAt(point - self.origin)

    def link_at(self, point: QPointF) -> Link | None:
        return next((link for place, link in self.links if place.contains(point)), None)

    def cursor(self, start: int, end: int | None) -> QTextCursor:
        last = self.document.characterCount() - 1
        cursor = QTextCursor(self.document)
        cursor.setPosition(min(start, last))
        cursor.setPosition(last if end is None else min(end, last), QTextCursor.MoveMode.KeepAnchor)
        return cursor

    def paint(self, painter: QPainter, selected: QTextCursor | None, is_current: bool) -> None:
        theme, entry = colours(), self.entry
        whole = QRectF(0, 0, self.width, self.height)
        if self._card:
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(self._card)
            painter.drawRoundedRect(whole.adjusted(0, self._margin, 0, -self._margin), 6, 6)
        if entry.kind in ("handoff", "rewind"):
            self._paint_rule(painter)
        if self._icon:
            bad = entry.kind == "failure" or entry.state in ("failed", "denied")
            colour = (
                theme.bad
                if bad
                else theme.accent
                if entry.kind in ("handoff", "activity")
                else theme.muted
            )
            place = QRect(int(self.origin.x()) - 22, int(self.origin.y()) + 1, 14, 14)
            icon(self._icon, colour).paint(painter, place)
        self._paint_text(painter, selected)
        self._paint_links(painter)
        if is_current:
            painter.setPen(theme.accent)
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.drawRoundedRect(whole.adjusted(-5.5, 1.5, 5.5, -1.5), 6, 6)

    def _place(self, links: Sequence[Link], room: int) -> float:
        """Put the links after a short line, else below the text. Returns where the block ends."""
        metrics = QFontMetrics(ui_font(12))
        widths = [metrics.horizontalAdvance(link.text) + 16 for link in links]
        used = self.document.idealWidth()
        height = max([self.document.size().height(), *(p.area.bottom() for p in self._panels)])
        x, y, bottom = self.origin.x(), self.origin.y() + height + 2, self.origin.y() + height
        self._line_end = x + used
        if height < LINK_HEIGHT and used + 12 + sum(widths) <= room:
            x, y = x + used + 12, self.origin.y() + (height - LINK_HEIGHT) / 2
            self._line_end = x + sum(widths)
        elif links:
            bottom = y + LINK_HEIGHT - 2
        for link, width in zip(links, widths, strict=True):
            self.links.append((QRectF(x, y, width - 8, LINK_HEIGHT), link))
            x += width
        return bottom

    def _place_pictures(self, links: Sequence[Link], room: int, top: float) -> float:
        x, y, bottom = 0.0, top + 6, top
        for link in links:
            if link.picture is not None:
                size = link.picture.deviceIndependentSize()
                if x and x + size.width() > room:
                    x, y = 0, bottom + 6
                self.links.append((QRectF(QPointF(self.origin.x() + x, y), size), link))
                x, bottom = x + size.width() + 6, max(bottom, y + size.height() + 2)
        return bottom

    def _paint_links(self, painter: QPainter) -> None:
        painter.setFont(ui_font(12))
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        for area, link in self.links:
            if link.picture is None:
                painter.setPen(colours().accent)
                painter.drawText(area, Qt.AlignmentFlag.AlignVCenter, link.text)
            else:
                painter.drawImage(area, link.picture)
                painter.setPen(colours().border)
                painter.drawRoundedRect(area.adjusted(-0.5, -0.5, 0.5, 0.5), 2, 2)

    def _paint_rule(self, painter: QPainter) -> None:
        painter.setPen(colours().border)
        y = self.origin.y() + 8.5
        painter.drawLine(QPointF(min(self._line_end + 4, self.width), y), QPointF(self.width, y))

    def _paint_text(self, painter: QPainter, selected: QTextCursor | None) -> None:
        theme = colours()
        paint = QAbstractTextDocumentLayout.PaintContext()
        palette = QPalette()
        palette.setColor(
            QPalette.ColorRole.Text, theme.muted if self.entry.subagent else theme.text
        )
        paint.palette = palette
        if selected:
            selection = QAbstractTextDocumentLayout.Selection()
            selection.cursor = selected
            style = selection.format
            style.setBackground(theme.primary)
            style.setForeground(theme.on_primary)
            selection.format = style
            paint.selections = [selection]
        painter.save()
        painter.translate(self.origin)
        paint.clip = painter.clipBoundingRect()  # Else each line out of sight is drawn too.
        for panel in self._panels:
            panel.paint(painter)
        self.document.documentLayout().draw(painter, paint)
        painter.restore()


def _card_colour(entry: Entry) -> QColor | None:
    if entry.kind == "prompt":
        return colours().selected if entry.by_user else colours().raised
    if entry.kind == "todos":
        return colours().raised
    return colours().bad_fill if entry.kind == "failure" else None


def _icon_name(entry: Entry) -> str | None:
    if entry.kind == "call":
        return _TOOL_ICONS.get(entry.tool_kind, "wrench")
    names = {
        "handoff": "arrow-right-left",
        "rewind": "clock",
        "failure": "circle-alert",
        "remark": "info",
        "turn": "check",
        "activity": "loader",
    }
    return names.get(entry.kind)
