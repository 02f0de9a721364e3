"""Markdown from an agent, with HTML and images off."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import (
    QColor,
    QFont,
    QPainter,
    QTextBlock,
    QTextBlockFormat,
    QTextCharFormat,
    QTextCursor,
    QTextDocument,
    QTextFormat,
    QTextFrameFormat,
    QTextOption,
    QTextTable,
)

from forkyard.system.text import printable
from forkyard.ui.conversation.code_colours import CodeColours
from forkyard.ui.theme import code_font, colours, ui_font, zoomed

Property = QTextFormat.Property
_FEATURES = (
    QTextDocument.MarkdownFeature.MarkdownDialectGitHub
    | QTextDocument.MarkdownFeature.MarkdownNoHTML
)
PADDING = 8
FILE_LINK = "in-fork:"
DONE, TO_DO = "✓  ", "○  "
_BOXES = {QTextBlockFormat.MarkerType.Checked: DONE, QTextBlockFormat.MarkerType.Unchecked: TO_DO}
# Qt turns a line break into a new paragraph. This mark tells the two apart until they are styled.
_BROKEN = " \uf8fe"  # From the private use area.
_LINE_BREAK = re.compile(r"(?<=[^\s|=-])(?<!-:)  \n(?=[\w`]|\*\*\w)")
_HEADING_SIZES = {1: 16, 2: 15}
_LINE_HEIGHT = QTextBlockFormat.LineHeightTypes.LineDistanceHeight.value


@dataclass(frozen=True)
class Panel:
    """The background of a stretch of code, or the bar beside a quotation."""

    area: QRectF
    is_code: bool
    text: str = ""

    def paint(self, painter: QPainter) -> None:
        radius = 6 if self.is_code else 1.5
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(colours().raised if self.is_code else colours().border)
        painter.drawRoundedRect(self.area, radius, radius)


def new_document() -> QTextDocument:
    document = QTextDocument()
    document.setUndoRedoEnabled(False)
    document.setDocumentMargin(0)
    document.setIndentWidth(20)
    document.setDefaultFont(zoomed(ui_font()))
    option = QTextOption()
    option.setWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
    option.setTabStopDistance(28)
    document.setDefaultTextOption(option)
    return document


def text_format(font: QFont, colour: QColor) -> QTextCharFormat:
    made = QTextCharFormat()
    made.setFont(zoomed(QFont(font)))
    made.setForeground(colour)
    return made


def markdown_document(text: str, colour: CodeColours | None = None) -> QTextDocument:
    document = new_document()
    document.setMarkdown(_LINE_BREAK.sub(rf"{_BROKEN}\g<0>", printable(text)), _FEATURES)
    cursor = QTextCursor(document)
    # Nothing is laid out until the edit ends, so no image is ever looked for.
    cursor.beginEditBlock()
    for block in reversed(list(_blocks(document))):
        _style_fragments(cursor, block)
        _style_block(cursor, block)
    for language, lines in groupby(_blocks(document), _language) if colour else ():
        if colour and language:
            colour.apply(language, list(lines))
    while not (mark := document.find(_BROKEN)).isNull():
        mark.removeSelectedText()
    for frame in document.rootFrame().childFrames():
        if isinstance(frame, QTextTable):
            _style_table(frame)
    cursor.endEditBlock()
    return document


def link_to_file(style: QTextCharFormat, place: str) -> QTextCharFormat:
    style.setAnchor(True)
    style.setAnchorHref(f"{FILE_LINK}{place}")
    style.setForeground(colours().accent)
    return style


def file_links(document: QTextDocument) -> list[str]:
    addresses = (
        span.format.anchorHref() for block in _blocks(document) for span in block.textFormats()
    )
    return [
        each.removeprefix(FILE_LINK)
        for each in dict.fromkeys(addresses)
        if each.startswith(FILE_LINK)
    ]


def as_code(style: QTextBlockFormat, *, is_first: bool) -> QTextBlockFormat:
    """Leave room for the panel that is painted behind the block."""
    style.setProperty(Property.BlockCodeLanguage, style.stringProperty(Property.BlockCodeLanguage))
    style.setTopMargin(6 + PADDING if is_first else 0)
    style.setLeftMargin(PADDING + 2)
    style.setRightMargin(PADDING + (32 if is_first else 0))  # For Copy.
    style.setLineHeight(2, _LINE_HEIGHT)
    return style


def panels_of(document: QTextDocument) -> list[Panel]:
    """Call once the document has its width."""
    layout, width, panels = document.documentLayout(), document.textWidth(), []
    for (is_code, is_quote), group in groupby(
        _blocks(document), lambda block: (_is_code(block), _is_quote(block))
    ):
        if is_code or is_quote:
            blocks = list(group)
            top = layout.blockBoundingRect(blocks[0]).top()
            bottom = layout.blockBoundingRect(blocks[-1]).bottom()
            bar = QRectF(0, top, 3, bottom - top)
            padded = bar.adjusted(0, -PADDING, width - bar.width(), PADDING - 2)
            text = "\n".join(block.text() for block in blocks)
            panels.append(Panel(padded if is_code else bar, is_code, text))
    return panels


def _blocks(document: QTextDocument) -> Iterator[QTextBlock]:
    block = document.begin()
    while block.isValid():
        yield block
        block = block.next()


def _is_code(block: QTextBlock) -> bool:
    return block.isValid() and block.blockFormat().hasProperty(Property.BlockCodeLanguage)


def _language(block: QTextBlock) -> str:
    return block.blockFormat().stringProperty(Property.BlockCodeLanguage)


def _is_quote(block: QTextBlock) -> bool:
    return block.isValid() and block.blockFormat().hasProperty(Property.BlockQuoteLevel)


def _style_block(cursor: QTextCursor, block: QTextBlock) -> None:
    style, before = block.blockFormat(), block.previous()
    cursor.setPosition(block.position())
    in_list = block.textList() and before.isValid() and before.textList()
    gap = 0 if cursor.currentTable() or not block.position() else 2 if in_list else 8
    if before.isValid() and before.text().endswith(_BROKEN):
        gap = 0
    style.setTopMargin(gap + (PADDING if _is_code(before) else 0))
    style.setBottomMargin(0)
    style.setNonBreakableLines(False)
    style.setLineHeight(3, _LINE_HEIGHT)
    if _is_quote(block):
        style.setLeftMargin(12)
    # Qt's own box shows no tick under a style sheet.
    if block.textList() and not _is_code(block) and (mark := _BOXES.get(style.marker())):
        style.setMarker(QTextBlockFormat.MarkerType.NoMarker)
        style.setObjectIndex(-1)
        cursor.insertText(
            mark, text_format(ui_font(), colours().good if mark == DONE else colours().muted)
        )
    if _is_code(block):
        as_code(style, is_first=not _is_code(before))
    cursor.setBlockFormat(style)


def _style_fragments(cursor: QTextCursor, block: QTextBlock) -> None:
    theme, level, is_code = colours(), block.blockFormat().headingLevel(), _is_code(block)
    spans = [
        (span.start, span.length, QTextCharFormat(span.format)) for span in block.textFormats()
    ]
    for start, length, style in reversed(spans):
        cursor.setPosition(block.position() + start)
        cursor.setPosition(block.position() + start + length, QTextCursor.MoveMode.KeepAnchor)
        if style.isImageFormat():
            name = style.toImageFormat().name()
            cursor.insertText(f"[image: {name[:200]}]", text_format(ui_font(), theme.muted))
        elif style.isAnchor():
            style.setForeground(theme.accent)
            cursor.setCharFormat(style)
        elif level:
            cursor.setCharFormat(
                text_format(ui_font(_HEADING_SIZES.get(level, 13), bold=True), theme.text)
            )
        elif is_code or style.fontFixedPitch():
            code = text_format(code_font(), theme.text)
            if not is_code:
                code.setBackground(theme.raised)
            cursor.setCharFormat(code)


def _style_table(table: QTextTable) -> None:
    style = table.format()
    style.setBorder(1)
    style.setBorderBrush(colours().border)
    style.setBorderStyle(QTextFrameFormat.BorderStyle.BorderStyle_Solid)
    style.setBorderCollapse(True)
    style.setCellPadding(5)
    style.setTopMargin(8)
    table.setFormat(style)
