"""Hands files and folders to the user's own programs."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices

from forkyard import api
from forkyard.api.requests import Call
from forkyard.ui.context import Context


def open_path(context: Context, locate: Call[Path] | Callable[[], Path]) -> None:
    """`locate` runs off the UI thread, as finding a folder can create it."""

    def show(path: Path) -> None:
        if not QDesktopServices.openUrl(QUrl.fromLocalFile(path)):
            context.show_error(f"No program offered to open {path}. Open it yourself.")

    context.act("Opening", locate, show)


def open_in_editor(context: Context, run_id: str, path: str, line: int = 1) -> None:
    if context.server:
        context.notify(f"{path} is on {context.server}, so no editor here can open it.")
        return
    context.act("Opening the editor", api.runs.open_editor(run_id, path, line))
