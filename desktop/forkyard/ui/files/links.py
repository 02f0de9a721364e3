"""Turns the paths in a message into links to their files."""

from PySide6.QtCore import QUrl
from PySide6.QtGui import QTextCharFormat, QTextCursor, QTextDocument

from forkyard import api
from forkyard.api.requests import Call
from forkyard.diffs.files.places import Names
from forkyard.ui.conversation.markdown import link_to_file
from forkyard.ui.files.code_view import units


def names_of(run_id: str) -> Call[Names]:
    return api.files.listing(run_id).then(lambda listing: Names(*listing))


def link_paths(document: QTextDocument, names: Names) -> QTextDocument:
    cursor, block = QTextCursor(document), document.begin()
    cursor.beginEditBlock()
    while names and block.isValid():
        text = block.text()
        linked = [
            (span.start, span.start + span.length, span.format.anchorHref())
            for span in block.textFormats()
            if span.format.isAnchor()
        ]
        places = [
            (at, end, names.place(QUrl.fromPercentEncoding(address.encode())))
            for at, end, address in linked
        ]
        for start, stop, found in names.places_in(text):
            first = units(text[:start])
            if not any(at <= first < end for at, end, _ in linked):
                places.append((first, units(text[:stop]), found))
        for at, end, place in places:
            if place:
                cursor.setPosition(block.position() + at)
                cursor.setPosition(block.position() + end, QTextCursor.MoveMode.KeepAnchor)
                cursor.mergeCharFormat(link_to_file(QTextCharFormat(), str(place)))
        block = block.next()
    cursor.endEditBlock()
    return document
