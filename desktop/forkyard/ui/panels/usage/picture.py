"""The chart as a PNG, with a legend of its own."""

from datetime import date
from pathlib import Path

from PySide6.QtCore import QBuffer, QPointF, QRectF, Qt
from PySide6.QtGui import QFontMetricsF, QImage, QPainter
from PySide6.QtWidgets import QApplication

from forkyard.api.values.reports import Grouping, Report
from forkyard.api.values.usage import Step
from forkyard.system.errors import ForkyardError
from forkyard.system.files import write_atomically
from forkyard.system.text import first_line
from forkyard.ui.panels.usage.bars import Bars, bars_of
from forkyard.ui.panels.usage.painting import Plot, colour_of
from forkyard.ui.theme import apply_theme, colours, ui_font

WIDTH, HEIGHT, SCALE = 960, 480, 2
_MARGIN, _LINE = 24, 22


def picture_of(bars: Bars) -> QImage:
    image = QImage(WIDTH * SCALE, HEIGHT * SCALE, QImage.Format.Format_RGB32)
    image.setDevicePixelRatio(SCALE)
    image.fill(colours().panel)
    with QPainter(image) as painter:
        top = _paint_legend(painter, bars) + 12
        area = QRectF(_MARGIN, top, WIDTH - 2 * _MARGIN, HEIGHT - top - _MARGIN)
        Plot(bars, area).paint(painter)
    return image


def save_picture(path: Path, image: QImage) -> None:
    buffer = QBuffer()
    image.save(buffer, "PNG")  # type: ignore[call-overload]
    write_atomically(path, bytes(buffer.data().data()))


def save_without_window(
    path: Path,
    report: Report,
    by: Grouping,
    step: Step | None,
    first: date | None,
    last: date | None,
) -> None:
    if not report.cells:
        raise ForkyardError("There is no usage in that range, so there is no chart to save.")
    if not QApplication.instance():
        QApplication(["forkyard", "-platform", "offscreen"])
    apply_theme("light")
    save_picture(path, picture_of(bars_of(report, by, "tokens", step, first, last)))


def _paint_legend(painter: QPainter, bars: Bars) -> float:
    """Returns where it ends."""
    painter.setFont(ui_font())
    painter.setPen(colours().text)
    metrics = QFontMetricsF(ui_font())
    x, y = float(_MARGIN), _MARGIN
    for key, name in bars.names.items():
        text = metrics.elidedText(first_line(name, 300), Qt.TextElideMode.ElideLeft, 300)
        width = 16 + metrics.horizontalAdvance(text)
        if x + width > WIDTH - _MARGIN:
            x, y = _MARGIN, y + _LINE
        painter.fillRect(QRectF(x, y + 2, 10, 10), colour_of(bars, key))
        painter.drawText(QPointF(x + 16, y + 12), text)
        x += width + 20
    return y + _LINE
