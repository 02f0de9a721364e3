"""Attached images, decoded at the size at which they are shown."""

from contextlib import suppress
from pathlib import Path

from PySide6.QtCore import QBuffer, QSize, Qt
from PySide6.QtGui import QImage, QImageReader

from forkyard import api
from forkyard.api.requests import Call
from forkyard.api.values.runs import IMAGE_SUFFIXES

THUMBNAIL = QSize(160, 88)
SHARPNESS = 2  # Pixels kept for each one shown, for screens at 200%.


def attached(path: str, size: QSize = THUMBNAIL) -> Call[QImage | None]:
    """One that was sent, which the core keeps."""
    return api.conversations.image(path).then(lambda content: _decoded(content, size))


def picture(path: Path, size: QSize) -> QImage | None:
    """One on this machine. It blocks. None if the file is gone, or is no image."""
    with suppress(OSError):
        if path.suffix.lower() in IMAGE_SUFFIXES and path.is_file():
            return _decoded(path.read_bytes(), size)
    return None


def _decoded(content: bytes, size: QSize) -> QImage | None:
    buffer = QBuffer()
    buffer.setData(content)
    reader = QImageReader(buffer)
    reader.setAutoTransform(True)
    if (image := reader.read()).isNull():
        return None
    if image.width() > size.width() or image.height() > size.height():
        keep, smooth = (
            Qt.AspectRatioMode.KeepAspectRatio,
            Qt.TransformationMode.SmoothTransformation,
        )
        image = image.scaled(size * SHARPNESS, keep, smooth)
        image.setDevicePixelRatio(SHARPNESS)
    return None if image.isNull() else image
