"""A place for a widget that is made on first use."""

from collections.abc import Callable
from typing import Generic, TypeVar

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from forkyard.ui.widgets import column

Made = TypeVar("Made", bound=QWidget, covariant=True)


class Lazy(QWidget, Generic[Made]):
    made = Signal(object)

    def __init__(self, make: Callable[[], Made]) -> None:
        super().__init__()
        self.widget: Made | None = None
        self._make, self._box = make, column()
        self.setLayout(self._box)

    def use(self) -> Made:
        if self.widget is None:
            self.widget = self._make()
            self._box.addWidget(self.widget)
            self.made.emit(self.widget)
        return self.widget
