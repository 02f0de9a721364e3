"""The tray icon with the count that needs the user, and notifications that open their run."""

import asyncio
import html
import shutil
import sys
from contextlib import suppress
from functools import partial

from PySide6.QtCore import QObject, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QIcon, QPainter, QPixmap
from PySide6.QtWidgets import QApplication, QMenu, QSystemTrayIcon, QWidget

from forkyard import api
from forkyard.api.overview import Need, Notification
from forkyard.api.values.events import Asked, Envelope, MergeLeft, RunEnded, StateChanged
from forkyard.system import folders
from forkyard.system.environment import caller_environment
from forkyard.ui.context import Context
from forkyard.ui.overview import Overview
from forkyard.ui.panels.agents.menus import set_paused
from forkyard.ui.theme import ui_font
from forkyard.ui.widgets import action

CLICKABLE_SECONDS = 3600


class Tray(QObject):
    _clicked = Signal(object)
    _undelivered = Signal(object)

    def __init__(self, context: Context, window: QWidget) -> None:
        super().__init__(window)
        self._context, self._window = context, window
        self._count: int | None = None
        self._open_run = ""
        self._latest: Notification | None = None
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
        context.run_selected.connect(self._note_run)
        context.watch(self, (Asked, RunEnded, MergeLeft, StateChanged), self._on_events)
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

    def _note_run(self, run_id: str) -> None:
        self._open_run = run_id

    def _on_events(self, batch: list[Envelope]) -> None:
        if self._context.settings.window.notifications:
            self._context.query(self, "news", api.overview.notifications(batch), self._notify)

    def _notify(self, notifications: list[Notification]) -> None:
        for each in notifications:
            if not (
                self._window.isActiveWindow() and (each.run_id or each.goal_id) == self._open_run
            ):
                QApplication.alert(self._window)
                self._context.loop.submit(self._deliver(each))

    async def _deliver(self, notification: Notification) -> None:
        pressed = await _show_on_desktop(notification) if sys.platform == "linux" else None
        if pressed is None:
            self._undelivered.emit(notification)
        elif pressed:
            self._clicked.emit(notification)

    def _show_by_tray(self, notification: Notification) -> None:
        self._latest = notification
        # Some desktops read markup here and some do not, so escaping would show.
        text = notification.text.replace("<", "‹").replace(">", "›")
        self.icon.showMessage(notification.title, text, badged_icon(0))

    def _activated(self, reason: QSystemTrayIcon.ActivationReason) -> None:
        if reason == QSystemTrayIcon.ActivationReason.Trigger:
            self._raise_window()

    def _open_first_need(self) -> None:
        self._open(next(iter(self._overview.facts.needs), None))

    def _open(self, about: Notification | Need | None) -> None:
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


async def _show_on_desktop(notification: Notification) -> bool | None:
    """Whether it was clicked, or None if it cannot be shown so.

    notify-send needs no tray, which GNOME lacks, and tells which notification was clicked.
    """
    environment = await asyncio.to_thread(caller_environment)
    program = shutil.which("notify-send", path=environment.get("PATH"))
    if not program or "DBUS_SESSION_BUS_ADDRESS" not in environment:
        return None
    # It expands backslash escapes in the body, and the desktop reads markup there.
    body = html.escape(notification.text, quote=False).replace("\\", "\\\\")
    words = ("--app-name=Forkyard", "--action=default=Open", "--", notification.title, body)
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
