"""Markdown and pictures, shown as such."""

from PySide6.QtCore import QRectF, QSize, Qt, QUrl, Signal
from PySide6.QtGui import QDesktopServices, QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QTextBrowser, QWidget

from forkyard.ui.context import Context
from forkyard.ui.conversation.code_colours import CodeColours
from forkyard.ui.conversation.markdown import markdown_document, panels_of
from forkyard.ui.theme import colours

LONGEST_MARKDOWN = 30_000  # Characters. Qt lays it out on the UI thread.
_MARGIN = 16


class MarkdownView(QTextBrowser):
    file_wanted = Signal(str)  # As the link has it.

    def __init__(self, context: Context) -> None:
        super().__init__(openLinks=False)
        self.setAccessibleName("Preview")
        self.setProperty("bare", True)
        self.setViewportMargins(_MARGIN, _MARGIN // 2, _MARGIN, 0)
        self._text = ""
        self._colours = CodeColours(context, self)
        self._colours.arrived.connect(self._lay_out)
        context.theme_changed.connect(self._lay_out)
        self.anchorClicked.connect(self._follow)

    def show_text(self, text: str) -> None:
        if text != self._text:
            self._text = text
            self._lay_out()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.translate(0, -self.verticalScrollBar().value())
            for panel in panels_of(self.document()):
                panel.paint(painter)
        super().paintEvent(event)

    def _lay_out(self) -> None:
        before, top = self.document(), self.verticalScrollBar().value()
        is_ours = before.parent() is self
        document = markdown_document(self._text, self._colours)
        document.setParent(self)
        self.setDocument(document)
        self.verticalScrollBar().setValue(top)
        if is_ours:
            before.deleteLater()

    def _follow(self, url: QUrl) -> None:
        if url.scheme() in ("http", "https"):
            QDesktopServices.openUrl(url)
        elif url.isRelative() and url.path():
            self.file_wanted.emit(url.path())


class PictureView(QWidget):
    """It shrinks a picture to fit, and never enlarges one."""

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Picture")
        self.picture = self._fitted = QImage()

    def show_picture(self, picture: QImage) -> None:
        self.picture = self._fitted = picture
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        room = (self.size() - QSize(2 * _MARGIN, 2 * _MARGIN)).boundedTo(self.picture.size())
        area = QRectF(0, 0, 0, 0)
        area.setSize(self.picture.size().scaled(room, Qt.AspectRatioMode.KeepAspectRatio))
        area.moveCenter(QRectF(self.rect()).center())
        # A painter's own scaling skips pixels, which makes a screenshot's text unreadable.
        if self._fitted.size() != (pixels := (area.size() * self.devicePixelRatioF()).toSize()):
            self._fitted = self.picture.scaled(
                pixels, mode=Qt.TransformationMode.SmoothTransformation
            )
        with QPainter(self) as painter:
            painter.fillRect(area, colours().border)  # Black and white drawings both show on it.
            painter.drawImage(area, self._fitted)
