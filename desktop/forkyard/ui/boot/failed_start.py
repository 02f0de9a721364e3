"""Takes the place of the whole window when the database or the server cannot be opened."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QWidget

from forkyard import api
from forkyard.api.client import Client
from forkyard.api.values.events import DamagedDatabaseError
from forkyard.system.errors import explain
from forkyard.ui.background.jobs import BackgroundJob
from forkyard.ui.theme import ui_font
from forkyard.ui.widgets import button, column, confirm, label, named, row, surface


class TroublePage(QWidget):
    retry_requested = Signal()

    def __init__(
        self, error: Exception, start: Callable[[BackgroundJob], None], server: str
    ) -> None:
        super().__init__()
        self._core, self._start = Client(), start
        self._message = label(explain(error), wrap=True, selectable=True)
        self._backups = named(QComboBox(), "Backup")
        self._backups.hide()
        self._buttons = row(self._backups, button("Try again", self.retry_requested.emit), None)
        heading = f"Forkyard cannot open {server or 'its database'}"
        title = label(heading, font=ui_font(18, bold=True), wrap=True)
        here = "Your repositories and forks are not affected."
        safe = label("Any work there goes on." if server else here, "muted")
        card = surface(
            "card", column(title, self._message, safe, self._buttons, spacing=14, margins=24)
        )
        card.setFixedWidth(640)
        self.setLayout(column(None, row(None, card, None), None))
        if isinstance(error, DamagedDatabaseError) and not server:
            start(
                BackgroundJob(
                    partial(self._core.call, api.database.sound_backups()), self._offer, self._show
                )
            )

    def _offer(self, found: list[tuple[str, Path]]) -> None:
        for when, path in found:
            self._backups.addItem(when, str(path))
        self._backups.setVisible(bool(found))
        verb = "Restore this backup…" if found else "Start with an empty database…"
        self._buttons.insertWidget(1, button(verb, self._ask, primary=True))

    def _ask(self) -> None:
        chosen = self._backups.currentData()
        backup = Path(chosen) if chosen else None
        job = BackgroundJob(
            partial(self._core.call, api.database.restore(backup)),
            lambda _: self.retry_requested.emit(),
            self._show,
        )
        lost = "Runs since that backup" if backup else "There is no backup, so earlier runs"
        confirm(
            self,
            "Replace the damaged database?",
            f"{lost} will not be listed. The damaged file is kept beside the new one, "
            "in a folder whose name starts with “replaced”.",
            "Replace",
            lambda: self._start(job),
        )

    def _show(self, error: Exception) -> None:
        self._message.setText(explain(error))
