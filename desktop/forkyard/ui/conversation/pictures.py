"""Attached images, decoded at the size at which they are shown. These functions block."""

from pathlib import Path

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QImage, QImageReader

from forkyard.runs.start.attachments import IMAGE_SUFFIXES

THUMBNAIL = QSize(160, 88)
SHARPNESS = 2  # Pixels kept for each one shown, for screens at 200%.


def picture(path: Path | str, size: QSize = THUMBNAIL) -> QImage | None:
    """None if the file is gone, or is no image."""
    if Path(path).suffix.lower() not in IMAGE_SUFFIXES or not Path(path).is_file():
        return None
    reader = QImageReader(str(path))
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
