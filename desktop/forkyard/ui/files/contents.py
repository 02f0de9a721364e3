"""A file, made ready to show on the thread that waited for it."""

import re
from typing import NamedTuple

from PySide6.QtCore import QBuffer, QSize, Qt
from PySide6.QtGui import QImage, QImageReader

from forkyard import api
from forkyard.api.requests import Call
from forkyard.diffs.files.reading import File
from forkyard.diffs.files.text import Text, text_of
from forkyard.diffs.model import LINK_MODE

_LARGEST_PICTURE = QSize(3200, 3200)
# An SVG can draw other files of this machine, by these means.
_REACHES_OUT = re.compile(rb"image|<!entity|xml-stylesheet|\0", re.IGNORECASE)


class Contents(NamedTuple):
    tree: str
    file: File
    text: Text | None = None
    picture: QImage | None = None
    size: QSize | None = None  # The picture's own.

    @property
    def path(self) -> str:
        return self.file.version.path


def read(run_id: str, repo: str, tree: str, path: str) -> Call[Contents]:
    return api.files.read(run_id, repo, tree, path).then(lambda file: _decoded(tree, file))


def _decoded(tree: str, file: File) -> Contents:
    if file.content is None or file.version.mode == LINK_MODE:
        return Contents(tree, file)
    contents = Contents(tree, file, text_of(file.content))
    is_drawing = file.version.path.lower().endswith(".svg")
    if contents.text and (not is_drawing or _REACHES_OUT.search(file.content)):
        return contents
    buffer = QBuffer()
    buffer.setData(file.content)
    reader = QImageReader(buffer)
    if bytes(reader.format().data()).startswith(b"svg") and not contents.text:
        return contents  # It is compressed, so it was not looked through.
    reader.setAutoTransform(True)
    if (size := reader.size()).boundedTo(_LARGEST_PICTURE) != size:
        fitted = size.scaled(_LARGEST_PICTURE, Qt.AspectRatioMode.KeepAspectRatio)
        reader.setScaledSize(fitted.expandedTo(QSize(1, 1)))
    picture = reader.read()
    return contents if picture.isNull() else contents._replace(picture=picture, size=size)
