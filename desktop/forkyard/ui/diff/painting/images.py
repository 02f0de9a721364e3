"""Before and after pictures, decoded off the UI thread at the size they are shown."""

from typing import NamedTuple

from PySide6.QtCore import QBuffer, QObject, QSize, Qt, Signal
from PySide6.QtGui import QImage, QImageReader

from forkyard import api
from forkyard.diffs.model import Version
from forkyard.ui.context import Context

_LARGEST = QSize(1600, 400)
_KEPT = 24


class Picture(NamedTuple):
    image: QImage  # Null if the file is not a picture that Qt can read.
    size: QSize


class Images(QObject):
    arrived = Signal()

    def __init__(self, context: Context, parent: QObject) -> None:
        super().__init__(parent)
        self._context = context
        self._pictures: dict[str, Picture | None] = {}

    def picture(self, repo: str, version: Version) -> Picture | None:
        """None until it has been read."""
        blob = version.blob
        if blob not in self._pictures:
            if len(self._pictures) >= _KEPT:
                self._context.drop(self, oldest := next(iter(self._pictures)))
                del self._pictures[oldest]
            self._pictures[blob] = None
            reading = api.diffs.blob(repo, blob).then(_decoded)
            self._context.query(self, blob, reading, lambda p: self._take(blob, p))
        return self._pictures[blob]

    def _take(self, blob: str, picture: Picture) -> None:
        self._pictures[blob] = picture
        self.arrived.emit()


def _decoded(content: bytes) -> Picture:
    buffer = QBuffer()
    buffer.setData(content)
    reader = QImageReader(buffer)
    size = reader.size()
    # An SVG under another name could refer to files on this machine.
    if bytes(reader.format().data()).startswith(b"svg"):
        return Picture(QImage(), size)
    if size.width() > _LARGEST.width() or size.height() > _LARGEST.height():
        fitted = size.scaled(_LARGEST, Qt.AspectRatioMode.KeepAspectRatio)
        reader.setScaledSize(fitted.expandedTo(QSize(1, 1)))
    return Picture(reader.read(), size)
