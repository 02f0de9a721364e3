"""A row of tabs above their pages. It can leave the window, for another screen."""

from PySide6.QtCore import QEvent, QSignalBlocker, Signal
from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import QBoxLayout, QLayout, QStackedWidget, QTabBar, QWidget

from forkyard.ui.widgets import column, divider, icon_button, named, row

LOWEST = 160


class Pane(QWidget):
    changed = Signal()
    float_toggled = Signal()
    placed = Signal()  # It floats, and was moved or resized.

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name
        self.pages: dict[str, QWidget] = {}
        self._hidden: set[str] = set()
        self.bar = named(QTabBar(expanding=False, usesScrollButtons=False), f"{name} tabs")
        self.corners = row(spacing=0)
        self.above = column(spacing=0)  # For what an agent asks.
        self._stack = QStackedWidget()
        floating = icon_button(
            "float", f"Float or dock the {name.lower()} panel", self.float_toggled.emit
        )
        self._top = row(
            row(self.bar, None),
            row(None, self.corners, floating, spacing=0, margins=(0, 0, 6, 0)),
            spacing=0,
        )
        box = column(self._top, divider(), self.above, self._stack, spacing=0)
        box.setStretch(3, 1)
        box.setSizeConstraint(QLayout.SizeConstraint.SetNoConstraint)
        self.setLayout(box)
        self.setMinimumSize(340, LOWEST)
        self.setWindowTitle(f"{name} – Forkyard")
        self.bar.currentChanged.connect(self._turn)

    @property
    def current(self) -> str | None:
        return list(self.pages)[self.bar.currentIndex()] if self.pages else None

    def hold(self, pages: dict[str, QWidget]) -> None:
        """Take these pages, from wherever they are."""
        if list(pages) == list(self.pages):
            return
        current, self.pages = self.current, pages
        with QSignalBlocker(self.bar):
            while self.bar.count():
                self.bar.removeTab(0)
            for name, page in pages.items():
                at = self.bar.addTab(name.capitalize())
                if name in self._hidden:
                    self.bar.setTabVisible(at, False)
                if self._stack.indexOf(page) < 0:
                    self._stack.addWidget(page)
            self.show_page(current if current in pages else next(iter(pages), None))

    def offer(self, page: str, is_offered: bool) -> None:
        """Give a page its tab, or take that away."""
        self._hidden = names = self._hidden - {page} if is_offered else self._hidden | {page}
        if self.current in names:
            self.show_page(next(iter(self.pages)))
        for at, name in enumerate(self.pages):
            if self.bar.isTabVisible(at) == (name in names):
                self.bar.setTabVisible(at, name not in names)
                # Qt leaves the bar as wide as it was, and would scroll the first tab out of it.
                self.bar.resize(self.bar.sizeHint().width(), self.bar.height())
                self.bar.updateGeometry()

    def show_page(self, name: str | None) -> None:
        if name and name in self.pages:
            self.bar.setCurrentIndex(list(self.pages).index(name))
            self._stack.setCurrentWidget(self.pages[name])

    def closeEvent(self, event: QCloseEvent) -> None:
        event.ignore()
        self.float_toggled.emit()

    def event(self, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Resize, QEvent.Type.LayoutRequest) and (
            box := self.layout()
        ):
            # In a narrow pane the page's controls go above the tabs, rather than over them.
            fits = (
                self.bar.sizeHint().width() + self.corners.sizeHint().width() + 32 <= self.width()
            )
            ways = QBoxLayout.Direction
            self._top.setDirection(ways.LeftToRight if fits else ways.BottomToTop)
            # A request needs more room than a page alone, and a dock below must give way.
            needed = box.minimumSize().height() if self.above.minimumSize().height() else 0
            self.setMinimumHeight(max(needed, LOWEST))
        if event.type() in (QEvent.Type.Resize, QEvent.Type.Move) and self.isWindow():
            self.placed.emit()
        return super().event(event)

    def _turn(self) -> None:
        self.show_page(self.current)
        self.changed.emit()
