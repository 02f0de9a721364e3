"""A reviewer's answer, as tall as its text."""

import re

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QTextBrowser

from forkyard.diffs.files.places import Names
from forkyard.ui.context import Context
from forkyard.ui.conversation.markdown import FILE_LINK, markdown_document
from forkyard.ui.diff.jumps import open_file
from forkyard.ui.files.links import link_paths, names_of

# Qt lays Markdown out on the UI thread.
SHOWN_CHARACTERS = 20_000
_MARKER_LINE = re.compile(r"^[*_` \t]*VERDICT-[0-9a-f]{16}[*_`]*:.*\n?", re.M)


def without_marker_lines(answer: str) -> str:
    return _MARKER_LINE.sub("", answer).strip()


class Answer(QTextBrowser):
    def __init__(self, context: Context, run_id: str, text: str) -> None:
        super().__init__()
        self._context, self._run_id, self._names = context, run_id, Names()
        self.setAccessibleName("The reviewer's answer")
        self.setProperty("bare", True)
        self.setStyleSheet("padding: 0")
        self.setOpenLinks(False)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        document = markdown_document(text[:SHOWN_CHARACTERS])
        document.setParent(self)
        self.setDocument(document)
        document.documentLayout().documentSizeChanged.connect(self._fit)
        self.anchorClicked.connect(self._follow)
        context.query(self, "names", names_of(run_id), self._link, lambda _: None)

    def _link(self, names: Names) -> None:
        self._names = names
        link_paths(self.document(), names)

    def _fit(self) -> None:
        self.setFixedHeight(int(self.document().size().height()) + 20)

    def _follow(self, url: QUrl) -> None:
        if url.scheme() in ("http", "https"):
            QDesktopServices.openUrl(url)
        elif f"{url.scheme()}:" == FILE_LINK and (place := self._names.place(url.path())):
            open_file(self._context, self._run_id, *place)
