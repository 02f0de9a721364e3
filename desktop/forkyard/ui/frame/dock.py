"""A dock whose title is a row of tabs: its own, and those of the docks stacked with it."""

from PySide6.QtCore import QPoint, QSize, Qt, Signal
from PySide6.QtGui import QMouseEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QDockWidget, QMenu, QTabBar, QWidget

from forkyard.ui.lazy import Lazy
from forkyard.ui.theme import colours, ui_font
from forkyard.ui.widgets import action, column, icon_button, row

TITLE_HEIGHT = 35
NARROWEST = 200


class Dock(QDockWidget):
    tab_chosen = Signal(str)

    def __init__(self, name: str, content: Lazy[QWidget]) -> None:
        super().__init__(name)
        self.content = content
        self.setObjectName(name)
        self.setAccessibleName(name)
        self.setWidget(content)
        content.setMinimumSize(NARROWEST, 90)
        content.made.connect(self._adopt)
        self.tabs = _Tabs(name)
        self.tabs.currentChanged.connect(self._choose)
        self._title = _Title(self)
        self._title.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self._title.customContextMenuRequested.connect(self._show_menu)
        self.setTitleBarWidget(self._title)

    def is_in_front(self) -> bool:
        # Qt parks a dock that is behind a tab outside the window, and still calls it visible.
        return self.isVisible() and (self.isFloating() or self.geometry().right() >= 0)

    def sync(self, group: list[str]) -> None:
        """Show the group's tabs, and make the panel if it is now seen."""
        self.tabs.blockSignals(True)
        if group != [self.tabs.tabText(n) for n in range(self.tabs.count())]:
            while self.tabs.count():
                self.tabs.removeTab(0)
            for name in group:
                self.tabs.addTab(name)
        self.tabs.setCurrentIndex(group.index(self.objectName()))
        self.tabs.blockSignals(False)
        if self.content.widget is not None:
            self.content.widget.setVisible(self.is_in_front())
        elif self.is_in_front():
            self.content.use()

    def _adopt(self, panel: QWidget) -> None:
        if corner := getattr(panel, "corner", None):
            self._title.add_controls(corner)
            self.content.setMinimumWidth(max(corner.sizeHint().width() + 12, NARROWEST))

    def _choose(self, index: int) -> None:
        self.tab_chosen.emit(self.tabs.tabText(index))

    def _show_menu(self, place: QPoint) -> None:
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        floating = self.isFloating()
        action(menu, "Dock" if floating else "Float", lambda: self.setFloating(not floating))
        action(menu, "Close", self.close)
        menu.popup(self._title.mapToGlobal(place))


class _Title(QWidget):
    def __init__(self, dock: Dock) -> None:
        super().__init__()
        self._close = icon_button("x", f"Close {dock.objectName()}", dock.close)
        self._close.setIconSize(QSize(12, 12))
        self._tabs = dock.tabs
        self._controls: QWidget | None = None
        self._line = row(dock.tabs, None, self._close, spacing=2, margins=(0, 0, 6, 0))
        self._line.setAlignment(dock.tabs, Qt.AlignmentFlag.AlignBottom)
        self._line.addStrut(TITLE_HEIGHT)
        self._below = row(None, margins=(4, 0, 4, 0))
        self.setLayout(column(self._line, self._below, spacing=0))
        self._close.setVisible(dock.objectName() != "Runs")

    def add_controls(self, controls: QWidget) -> None:
        self._controls = controls
        self._line.insertWidget(2, controls, alignment=Qt.AlignmentFlag.AlignVCenter)
        self._place_controls()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._place_controls()

    def _place_controls(self) -> None:
        """Beside the tabs, or where they would be cut, on a line of their own."""
        if controls := self._controls:
            fits = self._tabs.sizeHint().width() + controls.sizeHint().width() + 36 <= self.width()
            if fits and self._line.indexOf(controls) < 0:
                self._below.removeWidget(controls)
                self._line.insertWidget(2, controls, alignment=Qt.AlignmentFlag.AlignVCenter)
            elif not fits and self._below.indexOf(controls) < 0:
                self._line.removeWidget(controls)
                self._below.insertWidget(0, controls, 100)

    def minimumSizeHint(self) -> QSize:
        return QSize(120, TITLE_HEIGHT)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(0, self.height() - 1, self.width(), 1, colours().line)


class _Tabs(QTabBar):
    """Leaves the mouse to the dock on its own tab, so that it can be dragged by it."""

    def __init__(self, name: str) -> None:
        super().__init__(expanding=False, usesScrollButtons=False)
        self.setAccessibleName(f"{name} tabs")
        self.setFont(ui_font(bold=True))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self.tabAt(event.position().toPoint()) == self.currentIndex():
            event.ignore()
        else:
            super().mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        event.ignore()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        event.ignore()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        event.ignore()
