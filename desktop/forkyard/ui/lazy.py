"""A place for a widget whose module is imported, mostly off the UI thread, on first use."""

import gc
import sys
import threading
from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from forkyard.ui.context import Context
from forkyard.ui.preloading import preload
from forkyard.ui.widgets import column

_importing = threading.Lock()


def when_imported(
    context: Context, owner: QObject, name: str, then: Callable[[Any], object]
) -> None:
    """Call back with what `name`, such as "run.view:RunView", stands for in this package."""

    path = f"{__package__}.{name}"
    module = path.partition(":")[0]

    def prepare() -> None:
        # One at a time, so that what was asked for first shows first.
        with _importing:
            preload(module)

    def finish(_: None) -> None:
        is_new, found = module not in sys.modules, resolve_name(path)
        if is_new:
            gc.freeze()  # Modules live for good, and walking them would stall the window.
        then(found)

    context.load(owner, name, prepare, finish)


class Lazy(QWidget):
    made = Signal(object)

    def __init__(self, context: Context, name: str, *arguments: object) -> None:
        """The class is called with the context, then `arguments`."""
        super().__init__()
        self.widget: Any = None
        self._context, self._name, self._arguments = context, name, arguments
        self._waiting: list[Callable[[Any], object]] = []
        self._box = column()
        self.setLayout(self._box)

    def use(self, then: Callable[[Any], object] = lambda _: None) -> None:
        """Call back with the widget: at once, if it is there."""
        if self.widget is not None:
            then(self.widget)
        else:
            self._waiting.append(then)
            when_imported(self._context, self, self._name, self.make)

    def make(self, kind: Callable[..., QWidget]) -> None:
        """Make the widget now, from its class."""
        self.widget = kind(self._context, *self._arguments)
        self._box.addWidget(self.widget)
        self.made.emit(self.widget)
        waiting, self._waiting = self._waiting, []
        for then in waiting:
            then(self.widget)
