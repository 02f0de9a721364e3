"""How each kind of entry looks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import PurePath

from PySide6.QtCore import QPointF, QRect, QRectF, Qt
from PySide6.QtGui import (
    QAbstractTextDocumentLayout,
    QColor,
    QFont,
    QFontMetrics,
    QImage,
    QPainter,
    QPalette,
    QTextCursor,
    QTextDocument,
)

from forkyard.seats.conversation.entries import WAITS, Entry
from forkyard.system.text import first_line, printable
from forkyard.ui.conversation.markdown import (
    as_code,
    markdown_document,
    new_document,
    panels_of,
    text_format,
)
from forkyard.ui.theme import Tone, code_font, colours, icon, ui_font

PREVIEW_CHARACTERS = 1_500
PREVIEW_LINES = 12
CALL_CHARACTERS = 4_000
LINK_HEIGHT = 20
_TOOL_ICONS = {
    "read": "file-text",
    "edit": "pencil",
    "command": "terminal",
    "search": "search",
    "subagent": "users",
}
_MARGINS = {"call": 3, "remark": 4, "handoff": 14, "turn": 4, "said": 8}
_CALL_TONES: dict[str, Tone] = {
    "failed": "bad",
    "denied": "bad",
    "running": "accent",
    WAITS: "warn",
}
_STATES = {"waiting": "waiting to be delivered", "discarded": "not delivered"}


@dataclass(frozen=True)
class Link:
    text: str
    follow: Callable[[], object]
    picture: QImage | None = None  # Shown in place of the text.


def preview(text: str) -> str:
    head = "\n".join(text[:PREVIEW_CHARACTERS].split("\n")[:PREVIEW_LINES])
    return text if head == text else f"{head.rstrip()} …"


def clock_time(at: float) -> str:
    moment = datetime.fromtimestamp(at)
    return (
        f"{moment:%H:%M}" if moment.date() == date.today() else f"{moment.day} {moment:%b, %H:%M}"
    )


def estimated_height(entry: Entry) -> int:
    if entry.kind not in ("said", "prompt"):
        return 24
    text = entry.text[: PREVIEW_CHARACTERS if entry.kind == "prompt" else None]
    return 30 + 19 * (text.count("\n") + len(text) // 100)


class Block:
    """An entry, laid out for one width. Its coordinates start at its own top left."""

    def __init__(self, entry: Entry, links: Sequence[Link], width: int, is_open: bool) -> None:
        self.entry, self.width = entry, width
        self._card = _card_colour(entry)
        self._icon = _icon_name(entry)
        self._indent = 24 * entry.subagent
        inset = 12 if self._card else 0
        margin = _MARGINS.get(entry.kind, 6)
        self._margin = margin
        self.origin = QPointF(self._indent + inset + 24 * bool(self._icon), margin + inset * 3 // 4)
        room = max(int(width - self.origin.x() - inset), 40)
        self.document = _document(entry, room, is_open)
        self.document.setTextWidth(room)
        self._panels = panels_of(self.document)
        self.links: list[tuple[QRectF, Link]] = []
        bottom = self._place([link for link in links if link.picture is None], room)
        bottom = self._place_pictures(links, room, bottom)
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
        if entry.kind == "handoff":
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
    return colours().bad_fill if entry.kind == "failure" else None


def _icon_name(entry: Entry) -> str | None:
    if entry.kind == "call":
        return _TOOL_ICONS.get(entry.tool_kind, "wrench")
    names = {
        "handoff": "arrow-right-left",
        "failure": "circle-alert",
        "remark": "info",
        "turn": "check",
        "activity": "loader",
    }
    return names.get(entry.kind)


def _document(entry: Entry, room: int, is_open: bool) -> QTextDocument:
    if entry.kind == "said":
        return markdown_document(entry.text)
    theme, document = colours(), new_document()
    cursor = QTextCursor(document)

    def write(text: str, font: QFont, colour: QColor) -> None:
        cursor.insertText(printable(text), text_format(font, colour))

    def new_line() -> None:
        style = cursor.blockFormat()
        style.setTopMargin(4)
        cursor.insertBlock(style)

    def paragraph(text: str, font: QFont, colour: QColor) -> None:
        new_line()
        write(text.strip("\n").replace("\n", "\u2028"), font, colour)

    small = ui_font(12)
    if entry.kind in ("prompt", "failure"):
        write(entry.title, ui_font(12, bold=True), theme.text)
        write(f"  {clock_time(entry.at)}", small, theme.muted)
        if entry.kind == "prompt" and entry.state:
            write(f" · {_STATES[entry.state]}", small, theme.warn)
        # Forkyard's own prompts carry check output and diffs.
        is_output = entry.kind == "prompt" and not entry.by_user
        paragraph(preview(entry.text), code_font() if is_output else ui_font(), theme.text)
        if names := ", ".join(PurePath(path).name for path in entry.attachments):
            paragraph(f"Attached: {first_line(names, 300)}", small, theme.muted)
    elif entry.kind == "call":
        title, state = f"{first_line(entry.title, 60)}  ", f"  {entry.state}" * bool(entry.state)
        summary = entry.text[:CALL_CHARACTERS]
        if not is_open:
            left = room - QFontMetrics(small).horizontalAdvance(title + state) - 8
            line = " ".join(summary[:600].split())
            summary = QFontMetrics(code_font()).elidedText(line, Qt.TextElideMode.ElideRight, left)
        write(title, small, theme.muted)
        write(summary.replace("\n", "\u2028"), code_font(), theme.text if is_open else theme.muted)
        write(state, small, theme.of(_CALL_TONES.get(entry.state, "muted")))
        if is_open and entry.state not in ("running", WAITS):
            paragraph(entry.detail or "No output", code_font(), theme.text)
            cursor.setBlockFormat(as_code(cursor.blockFormat(), is_first=True))
    elif entry.kind == "turn":
        write(f"Turn finished at {clock_time(entry.at)}", small, theme.muted)
    else:
        write(preview(entry.text), small, theme.text if entry.kind == "handoff" else theme.muted)
    return document
