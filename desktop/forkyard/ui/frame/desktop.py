"""Hands files and folders to the user's own programs."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices

from forkyard.forks import programs
from forkyard.runs.records import get_run, run_fork
from forkyard.ui.context import Context


def open_path(context: Context, locate: Callable[[], Path]) -> None:
    """`locate` runs off the UI thread, as finding a folder can create it."""

    def show(path: Path) -> None:
        if not QDesktopServices.openUrl(QUrl.fromLocalFile(path)):
            context.show_error(f"No program offered to open {path}. Open it yourself.")

    context.act("Opening", locate, show)


def open_in_editor(context: Context, run_id: str, path: str, line: int = 1) -> None:
    def opening() -> None:
        with context.ledger.read() as db:
            fork = run_fork(db, get_run(db, run_id))
        programs.open_editor(fork, context.settings.window.editor, path, line)

    context.act("Opening the editor", opening)
