"""The tray icon with the count that needs the user, and the desktop's alerts while it is up."""

import asyncio
import secrets
import sys
import time
from contextlib import suppress
from functools import partial

from PySide6.QtCore import QObject, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import QColor, QCursor, QIcon, QPainter, QPixmap
from PySide6.QtWidgets import QApplication, QMenu, QSystemTrayIcon, QWidget

from forkyard import api
from forkyard.api.alerts import Alert, News
from forkyard.api.overview import Need
from forkyard.api.values.events import Asked, MergeLeft, RunEnded, StateChanged
from forkyard.system import folders, notifications
from forkyard.system.environment import caller_environment
from forkyard.ui.context import Context
from forkyard.ui.overview import Overview
from forkyard.ui.panels.agents.menus import set_paused
from forkyard.ui.theme import ui_font
from forkyard.ui.widgets import action

CLICKABLE_SECONDS = 3600
ATTEND_MILLISECONDS = 2000
AWAY_SECONDS = 120  # With no sign of the user for this long, nobody looks at the window.


class Tray(QObject):
    _clicked = Signal(object)
    _undelivered = Signal(object)

    def __init__(self, context: Context, window: QWidget) -> None:
        super().__init__(window)
        self._context, self._window = context, window
        self._count: int | None = None
        self._name, self._is_attending = secrets.token_hex(8), False
        self._sign: object = None
        self._sign_at = 0.0
        self._failing: list[str] = []
        self._latest: Alert | None = None
        self._overview = window.findChild(Overview) or Overview(context, self)
        self.icon = QSystemTrayIcon(self)
        menu = QMenu(window)
        self._next = action(menu, "", self._open_first_need)
        action(menu, "Show Forkyard", self._raise_window)
        menu.addSeparator()
        action(menu, "Pause All Agents", partial(set_paused, context, None, True))
        action(menu, "Continue All Agents", partial(set_paused, context, None, False))
        menu.addSeparator()
        action(menu, "Quit", window.close)
        self.icon.setContextMenu(menu)
        self.icon.activated.connect(self._activated)
        # Qt does not say which message was clicked.
        self.icon.messageClicked.connect(lambda: self._open(self._latest))
        self._clicked.connect(self._open)
        self._undelivered.connect(self._show_by_tray)
        self._overview.changed.connect(self._show_count)
        context.alerted.connect(self._notify)
        context.run_selected.connect(self._attend)
        context.watch(self, (Asked, RunEnded, MergeLeft, StateChanged), self._attend)
        timer = QTimer(self, interval=ATTEND_MILLISECONDS)
        timer.timeout.connect(self._attend)
        timer.start()
        self._show_count()
        self._overview.refresh()
        self.icon.setVisible(QSystemTrayIcon.isSystemTrayAvailable())

    def _show_count(self) -> None:
        if (count := len(self._overview.facts.needs)) != self._count:
            self._count = count
            words = f"{count or 'Nothing'} need{'' if count > 1 else 's'} you"
            self.icon.setIcon(badged_icon(count))
            self.icon.setToolTip(f"Forkyard: {words.lower()}")
            self._next.setText(words)
            self._next.setEnabled(count > 0)

    def _attend(self, *_: object) -> None:
        """One request at a time, as a superseded one would lose the alerts that it took."""
        if not (self._is_attending or self._context.closing.is_set()):
            self._is_attending = True
            attending = api.alerts.attend(self._name, self._looked_at())
            # The window's upkeep reports a core that cannot be reached.
            self._context.query(self, "news", attending, self._show, lambda _: self._show(None))

    def _looked_at(self) -> str:
        is_active, selected = self._window.isActiveWindow(), self._context.selected_run
        if (sign := (QCursor.pos(), is_active, selected)) != self._sign:
            self._sign, self._sign_at = sign, time.monotonic()
        return selected if is_active and time.monotonic() - self._sign_at < AWAY_SECONDS else ""

    def _show(self, news: News | None) -> None:
        self._is_attending = False
        if not news:
            return
        for alert in news.alerts:
            self._notify(alert)
        for name in (name for name in news.failing if name not in self._failing):
            self._context.show_error(f"{name} takes no alerts. Try it in Settings, under Alerts.")
        self._failing = news.failing

    def _notify(self, alert: Alert) -> None:
        QApplication.alert(self._window)
        self._context.loop.submit(self._deliver(alert))

    async def _deliver(self, alert: Alert) -> None:
        pressed = await _show_on_desktop(alert) if sys.platform == "linux" else None
        if pressed is None:
            self._undelivered.emit(alert)
        elif pressed:
            self._clicked.emit(alert)

    def _show_by_tray(self, alert: Alert) -> None:
        self._latest = alert
        self.icon.showMessage(alert.heading, alert.text, badged_icon(0))

    def _activated(self, reason: QSystemTrayIcon.ActivationReason) -> None:
        if reason == QSystemTrayIcon.ActivationReason.Trigger:
            self._raise_window()

    def _open_first_need(self) -> None:
        self._open(next(iter(self._overview.facts.needs), None))

    def _open(self, about: Alert | Need | None) -> None:
        self._raise_window()
        if about and about.run_id:
            self._context.open_run(about.run_id)
        elif about and about.goal_id:
            self._context.open_goal(about.goal_id)
        else:
            self._context.show_dock("Agents")

    def _raise_window(self) -> None:
        self._window.setWindowState(self._window.windowState() & ~Qt.WindowState.WindowMinimized)
        self._window.show()
        self._window.raise_()
        self._window.activateWindow()


def badged_icon(count: int) -> QIcon:
    pixmap = QPixmap(64, 64)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        QIcon(str(folders.resource("app", "forkyard.svg"))).paint(painter, pixmap.rect())
        if count:
            # Its own colours, since the tray does not follow the window's theme.
            badge = QRectF(20, 20, 44, 44)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor("#f0b441"))
            painter.drawEllipse(badge)
            painter.setPen(QColor("#16181d"))
            painter.setFont(ui_font(34 if count < 10 else 26, bold=True))
            painter.drawText(
                badge, Qt.AlignmentFlag.AlignCenter, str(count) if count < 10 else "9+"
            )
    return QIcon(pixmap)


async def _show_on_desktop(alert: Alert) -> bool | None:
    """Whether it was clicked, or None if it cannot be shown so.

    notify-send needs no tray, which GNOME lacks, and tells which notification was clicked.
    """
    environment = await asyncio.to_thread(caller_environment)
    if not (command := notifications.command(alert.heading, alert.text, environment)):
        return None
    program, *words = command
    if program.endswith("notify-send"):
        words.insert(0, "--action=default=Open")
    pipe, nothing = asyncio.subprocess.PIPE, asyncio.subprocess.DEVNULL
    try:
        process = await asyncio.create_subprocess_exec(
            program, *words, stdin=nothing, stdout=pipe, stderr=nothing, env=environment
        )
    except OSError:
        return None
    try:
        output, _ = await asyncio.wait_for(process.communicate(), CLICKABLE_SECONDS)
    except TimeoutError:
        return False
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()
    return None if process.returncode else output.strip() == b"default"
