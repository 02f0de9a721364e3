"""Paints the rows around the code: file headers, gaps, notes and pictures."""

from PySide6.QtCore import QRect, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QFont, QFontMetrics, QPainter

from forkyard.diffs.characters import visible
from forkyard.diffs.model import FileChange, Gap, Version
from forkyard.system.text import byte_size, plural
from forkyard.ui.diff import wording
from forkyard.ui.diff.painting.geometry import (
    EDIT_BUTTONS,
    GAP_BUTTON_WIDTH,
    VIEWED_WIDTH,
    edit_buttons,
)
from forkyard.ui.diff.painting.images import Picture
from forkyard.ui.diff.painting.style import tint
from forkyard.ui.theme import code_font, colours, icon, ui_font

_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
Piece = tuple[str, QColor]


def counts(file: FileChange) -> list[Piece]:
    both = (("+", file.added, colours().good), ("−", file.removed, colours().bad))
    return [(f"{sign}{count:,}", colour) for sign, count, colour in both if count]


def width_of(pieces: list[Piece], font: QFont, spacing: int) -> int:
    return sum(QFontMetrics(font).horizontalAdvance(text) + spacing for text, _ in pieces)


def write(painter: QPainter, area: QRect, pieces: list[Piece], font: QFont, spacing: int) -> int:
    """Write pieces of text from left to right, and say where they end."""
    painter.setFont(font)
    metrics, left = QFontMetrics(font), area.left()
    for text, colour in pieces:
        room = max(area.right() + 2 - left, 0)
        shown = metrics.elidedText(text, Qt.TextElideMode.ElideRight, room)
        painter.setPen(colour)
        painter.drawText(QRect(left, area.top(), room, area.height()), _LEFT, shown)
        left += metrics.horizontalAdvance(shown) + spacing
    return left


def paint_icon(painter: QPainter, name: str, colour: QColor, x: int, area: QRect) -> None:
    icon(name, colour).paint(painter, x, area.top() + (area.height() - 14) // 2, 14, 14)


def paint_header(
    painter: QPainter, area: QRect, file: FileChange, folded: bool, viewed: bool, is_editable: bool
) -> None:
    theme = colours()
    painter.fillRect(area, theme.raised)
    for y in (area.top() - 1, area.bottom()):
        painter.fillRect(0, y, area.width(), 1, theme.line)
    paint_icon(painter, "chevron-right" if folded else "chevron-down", theme.muted, 12, area)
    details = [*counts(file), (wording.tags(file, folded), theme.muted)]
    buttons = sum(EDIT_BUTTONS.values()) if is_editable else 0
    words = area.adjusted(32, 0, -VIEWED_WIDTH - buttons, 0)
    if is_editable:
        paint_edit_buttons(painter, area, VIEWED_WIDTH)
    room = max(words.width() - width_of(details, ui_font(12), 7) - 10, words.width() // 2)
    name = QFontMetrics(ui_font()).elidedText(
        wording.title(file), Qt.TextElideMode.ElideMiddle, room
    )
    title = [(name, theme.muted if viewed else theme.text)]
    words.setLeft(write(painter, words, title, ui_font(), 9))
    write(painter, words, [*details, (visible(file.guide or ""), theme.text)], ui_font(12), 7)

    left = area.right() - VIEWED_WIDTH + 10
    box = QRectF(left + 0.5, area.top() + (area.height() - 14) // 2 + 0.5, 13, 13)
    painter.setPen(theme.primary if viewed else theme.faint)
    painter.setBrush(theme.primary if viewed else theme.canvas)
    painter.drawRoundedRect(box, 3.5, 3.5)
    if viewed:
        icon("check", theme.on_primary).paint(painter, box.toAlignedRect().adjusted(1, 1, -1, -1))
    write(painter, area.adjusted(left + 20, 0, 0, 0), [("Viewed", theme.muted)], ui_font(12), 0)


def paint_edit_buttons(painter: QPainter, area: QRect, edge: int) -> None:
    theme = colours()
    painter.setFont(ui_font(11))
    painter.setBrush(theme.canvas)
    for name, place in edit_buttons(area.width() - edge).items():
        box = QRectF(place.start + 0.5, area.center().y() - 8.5, len(place), 19)
        painter.setPen(theme.border)
        painter.drawRoundedRect(box, 5, 5)
        painter.setPen(theme.muted)
        painter.drawText(box, Qt.AlignmentFlag.AlignCenter, f"{name}  {name[0]}")


def paint_gap(painter: QPainter, area: QRect, gap: Gap, text_left: int, hover: int | None) -> None:
    """`hover` is the mouse's x, if it is over this row."""
    theme = colours()
    painter.fillRect(area, tint(theme.accent, 0.07))
    part = None if hover is None else gap_part(gap, hover)
    for at, (name, hidden) in enumerate((("down", gap.at_start), ("up", gap.at_end))):
        if not hidden:
            colour = theme.accent if part == name else theme.muted
            paint_icon(painter, f"arrow-{name}", colour, 12 + at * GAP_BUTTON_WIDTH, area)
    words = area.adjusted(max(text_left, 2 * GAP_BUTTON_WIDTH + 12), 0, -150, 0)
    hidden_lines = plural(gap.lines, "unchanged line")
    colour = theme.accent if part == "all" else theme.muted
    words.setLeft(write(painter, words, [(hidden_lines, colour)], ui_font(12), 16))
    write(painter, words, [(visible(gap.heading), theme.faint)], code_font(11), 0)


def gap_part(gap: Gap, x: int) -> str:
    """What a click shows: the lines "down" from above, those "up" from below, or "all"."""
    button = max(x - 5, 0) // GAP_BUTTON_WIDTH
    if button == 0 and not gap.at_start:
        return "down"
    return "up" if button == 1 and not gap.at_end else "all"


def paint_note(painter: QPainter, area: QRect, file: FileChange) -> None:
    note = [(wording.without_lines(file), colours().muted)]
    write(painter, area.adjusted(32, 0, -12, 0), note, ui_font(), 0)


def paint_picture(
    painter: QPainter, area: QRect, version: Version, is_new: bool, picture: Picture | None
) -> None:
    theme = colours()
    facts = [byte_size(version.size)]
    if picture and picture.image.isNull():
        facts.append("cannot be shown")
    elif picture:
        facts.insert(0, f"{picture.size.width():,} × {picture.size.height():,}")
    heading = ("After", theme.good) if is_new else ("Before", theme.bad)
    caption = QRect(area.left(), area.top(), area.width(), 32)
    write(painter, caption, [heading, (" · ".join(facts), theme.muted)], ui_font(12), 8)
    if not picture or picture.image.isNull():
        return
    room = QSize(area.width(), area.height() - caption.height() - 12).boundedTo(picture.size)
    size = picture.size.scaled(room, Qt.AspectRatioMode.KeepAspectRatio)
    frame = QRect(area.left(), caption.bottom() + 1, size.width(), size.height())
    painter.fillRect(frame, theme.raised)
    painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
    painter.drawImage(frame, picture.image)
    painter.setPen(theme.border)
    painter.setBrush(Qt.BrushStyle.NoBrush)
    painter.drawRect(QRectF(frame).adjusted(-0.5, -0.5, 0.5, 0.5))
