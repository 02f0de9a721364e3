"""Starts the application. Only Qt and the shell are imported before the window shows."""

import builtins
import gc
import logging
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QMessageLogContext, QtMsgType, qInstallMessageHandler
from PySide6.QtWidgets import QApplication

from forkyard.system import environment
from forkyard.ui.boot.garbage import Collector
from forkyard.ui.boot.shell import Shell

log = logging.getLogger(__name__)

# Each call from Qt into Python waits this long for a busy thread. A repaint makes dozens.
SWITCH_SECONDS = 0.0005


def run_window(folder: Path | None, *, demo: bool = False, server: str = "") -> int:
    """Open the window on `folder`, or on the last project. Returns once it is closed."""
    gc.disable()
    sys.setswitchinterval(SWITCH_SECONDS)
    _unhook_imports()
    if not (sys.stdin and sys.stdin.isatty()):
        environment.use_login_shell()
    # Qt's loop would hold back a KeyboardInterrupt. Ending at once is safe: workers go on.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    qInstallMessageHandler(_qt_message_handler())
    app = QApplication(["forkyard"])
    app.setApplicationName("Forkyard")
    app.setDesktopFileName("forkyard")
    Collector(app)
    shell = Shell(server)
    shell.show()
    app.processEvents()

    from forkyard.ui.boot.startup import Startup

    startup = Startup(shell, folder, demo=demo)
    status = app.exec()
    startup.finish()
    return status


def _unhook_imports() -> None:
    """PySide6 reads and keeps the source of each module imported after it, for its __feature__
    switches. None is used here, and that takes a tenth of the start's time and memory."""
    builtins.__import__ = getattr(builtins, "__orig_import__", builtins.__import__)


def _qt_message_handler() -> Callable[[QtMsgType, QMessageLogContext, str], None]:
    warnings: list[str] = []

    def handle(kind: QtMsgType, _: QMessageLogContext, message: str) -> None:
        if kind == QtMsgType.QtFatalMsg:  # Qt aborts once this returns.
            cause = warnings[0] if warnings and "platform plugin" in message else message
            log.error("Qt gave up: %s", message)
            advice = "Check DISPLAY, or run `forkyard doctor`."
            print(f"Error: The window cannot run: {cause.strip()}. {advice}", file=sys.stderr)
            os._exit(1)
        if kind != QtMsgType.QtDebugMsg and message not in warnings and len(warnings) < 100:
            warnings.append(message)
            log.warning("Qt: %s", message)

    return handle
