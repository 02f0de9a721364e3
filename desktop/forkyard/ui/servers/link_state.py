"""Says which machine the window shows, and when its link is down."""

from PySide6.QtCore import QObject, Qt, Signal

from forkyard.ui.context import Context
from forkyard.ui.frame.banner import Banner
from forkyard.ui.widgets import ElidedLabel, set_style, set_tooltip


class LinkState(QObject):
    _changed = Signal()

    def __init__(self, context: Context, banner: Banner, badge: ElidedLabel) -> None:
        super().__init__(banner)
        from forkyard.servers.client import ServerClient

        assert isinstance(context.core, ServerClient)
        self._context, self._core, self._banner, self._badge = context, context.core, banner, badge
        self._was_down = False
        self._changed.connect(self._show, Qt.ConnectionType.QueuedConnection)
        self._core.on_change = self._changed.emit
        self._show()

    def _show(self) -> None:
        name, problem = self._context.server, self._core.problem
        self._badge.setText(f"Not connected to {name}" if problem else f"On {name}")
        set_style(self._badge, tone="warn" if problem else "muted")
        set_tooltip(self._badge, problem)  # With ssh's own words.
        if problem:
            words = (
                f"Reconnecting to {name}. Work there goes on, and what you do here is sent once "
                f"the link is back.\n{problem.splitlines()[0]}"
            )
            self._banner.put("link", "warn", words, {"Try now": self._core.retry_now})
        else:
            self._banner.take("link")
            if self._was_down:
                self._context.notify(f"Connected to {name} again.")
        self._was_down = bool(problem)
