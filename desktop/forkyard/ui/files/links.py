"""Turns the paths in a message into links to their files."""

from urllib.parse import unquote

from PySide6.QtGui import QTextBlock, QTextCharFormat, QTextCursor, QTextDocument, QTextFormat

from forkyard import api
from forkyard.api.requests import Call
from forkyard.diffs.files.places import Names, Place
from forkyard.ui.conversation.markdown import link_to_file
from forkyard.ui.files.code_view import units


def names_of(run_id: str) -> Call[Names]:
    return api.files.listing(run_id).then(lambda listing: Names(*listing))


def link_paths(document: QTextDocument, names: Names) -> QTextDocument:
    cursor, block = QTextCursor(document), document.begin()
    cursor.beginEditBlock()
    while names and block.isValid():
        for start, end, place in _places(block, names):
            if place:
                link_to_file(style := QTextCharFormat(), str(place))
                _selected(block, start, end).mergeCharFormat(style)
        block = block.next()
    cursor.endEditBlock()
    return document


def _places(block: QTextBlock, names: Names) -> list[tuple[int, int, Place | None]]:
    """A link or a piece of inline code names a file as a whole, whatever its characters."""
    text, whole = block.text(), list[tuple[int, int, Place | None]]()
    for span in block.textFormats():
        start, end = span.start, span.start + span.length
        if span.format.isAnchor():
            whole.append((start, end, names.place(unquote(span.format.anchorHref()))))
        elif span.format.hasProperty(QTextFormat.Property.BackgroundBrush) and (
            place := names.place(_selected(block, start, end).selectedText())
        ):
            whole.append((start, end, place))
    in_text = ((units(text[:a]), units(text[:b]), place) for a, b, place in names.places_in(text))
    return [*whole, *(each for each in in_text if not any(a <= each[0] < b for a, b, _ in whole))]


def _selected(block: QTextBlock, start: int, end: int) -> QTextCursor:
    cursor = QTextCursor(block)
    cursor.setPosition(block.position() + start)
    cursor.setPosition(block.position() + end, QTextCursor.MoveMode.KeepAnchor)
    return cursor
