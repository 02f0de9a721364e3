"""The bare window, which is on screen before anything heavy is imported."""

from collections.abc import Callable

from PySide6.QtCore import QByteArray, QEvent, QSize, Signal
from PySide6.QtGui import QCloseEvent, QColor, QPalette
from PySide6.QtWidgets import QMainWindow

from forkyard.ui.saved_state import SavedState

FIRST_SIZE = QSize(1440, 900)
FRAME = QSize(8, 40)  # Room for the title bar and borders, which are not known yet.


class Shell(QMainWindow):
    activated = Signal()

    def __init__(self, server: str = "") -> None:
        super().__init__()
        self.server, self.saved = server, SavedState(server)
        self.may_close: Callable[[], bool] = lambda: True
        self.setWindowTitle(f"{server} – Forkyard" if server else "Forkyard")
        if not self.restoreGeometry(self.recalled("geometry")):
            self.resize(FIRST_SIZE.boundedTo(self.screen().availableSize() - FRAME))
        # Until the theme is read, last time's background avoids a white flash.
        if background := self.saved.get("background", ""):
            self.setPalette(QPalette(QColor(background)))

    def recalled(self, key: str) -> QByteArray:
        return QByteArray.fromBase64(self.saved.get(key, "").encode(errors="ignore"))

    def remember(self, key: str, state: QByteArray) -> None:
        self.saved.set(key, bytes(state.toBase64().data()).decode())

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.ActivationChange and self.isActiveWindow():
            self.activated.emit()

    def closeEvent(self, event: QCloseEvent) -> None:
        event.setAccepted(self.may_close())
        self.remember("geometry", self.saveGeometry())
        self.saved.set("background", self.palette().window().color().name())
