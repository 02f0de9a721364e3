"""Opens the database behind the shell, then fills it or says what is wrong."""

import gc
import logging
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Qt
from PySide6.QtGui import QIcon, QPalette
from PySide6.QtWidgets import QApplication, QLabel

from forkyard.api.lines import FirstList
from forkyard.system import folders
from forkyard.system.errors import ForkyardError, explain
from forkyard.ui.background.jobs import BackgroundJob, Jobs
from forkyard.ui.boot.first_list import FirstRunList, ask_supervisor
from forkyard.ui.boot.shell import Shell
from forkyard.ui.theme import apply_theme

if TYPE_CHECKING:
    from forkyard.api.client import Client
    from forkyard.api.projects import Opened
    from forkyard.ui.context import Context

    Found = tuple[Client, Opened, Path | None]

log = logging.getLogger(__name__)

# Loading the core would keep the GIL from the first list, so it waits for that, but not for long.
HEAD_START_SECONDS = 0.25


class Startup(QObject):
    def __init__(self, shell: Shell, folder: Path | None, *, demo: bool = False) -> None:
        super().__init__(shell)
        self.context: Context | None = None
        self._shell, self._folder, self._demo = shell, folder, demo
        self._jobs, self._pool = Jobs(self), ThreadPoolExecutor(2, "forkyard-start")
        sys.excepthook = self._show_fault
        self._first: FirstRunList | None = None
        self._is_listed = threading.Event()
        self._connecting: list[Client] = []
        if not shell.server:
            asking = partial(ask_supervisor, folder, shell.saved)
            listing = BackgroundJob(asking, self._list, lambda _: self._list(None))
            self._jobs.start(self._pool, listing)
        self._open()
        QApplication.setWindowIcon(QIcon(str(folders.resource("app", "forkyard.svg"))))

    def finish(self) -> None:
        self._jobs.closing.set()
        for core in self._connecting:
            core.stop_waiting()
        self._pool.shutdown()
        self._shell.saved.flush()
        if self.context:
            self.context.close()
            with suppress(ForkyardError):
                self.context.core.close()

    def _list(self, first: FirstList | None) -> None:
        if first and not self._shell.centralWidget():
            self._shell.setPalette(QPalette())
            self._first = FirstRunList(self._shell, first)
        self._is_listed.set()

    def _drop_first_list(self) -> None:
        first, self._first = self._first, None
        if first is None:
            return
        if self.context and (line := first.chosen()) and line.kind != "heading":
            (self.context.open_goal if line.kind == "goal" else self.context.open_run)(line.key)
        first.hide()
        first.deleteLater()

    def _open(self) -> None:
        last_project = self._shell.saved.get("project", "")
        opening = partial(_open_data, self._is_listed, self._folder, last_project)
        if server := self._shell.server:
            waiting = QLabel(f"Connecting to {server}…", alignment=Qt.AlignmentFlag.AlignCenter)
            self._shell.setCentralWidget(waiting)
            opening = partial(_open_server, server, self._folder, last_project, self._connecting)
        self._jobs.start(self._pool, BackgroundJob(opening, self._fill, self._show_problem))

    def _fill(self, found: "Found") -> None:
        from forkyard.ui.context import Context
        from forkyard.ui.window import Window

        self._shell.setPalette(QPalette())
        core, opened, self._folder = found
        self.context = Context(core, opened.settings, opened.last_seq, self._shell.saved)
        self.context.set_project(opened.project)
        window = Window(self._shell, self.context)
        window.woke.connect(self._drop_first_list)
        if self._first is not None:
            self._first.raise_()
        if self._demo and self._folder:
            window.start_demo(self._folder)
        elif self._folder:
            window.projects.open(self._folder)
        # What is loaded by now lives for good, so later collections need not walk it.
        gc.freeze()

    def _show_problem(self, error: Exception) -> None:
        from forkyard.ui.boot.failed_start import TroublePage

        if not isinstance(error, ForkyardError | OSError):
            log.error("The window could not start.", exc_info=error)
        self._shell.setPalette(QPalette())
        apply_theme("system")
        self._drop_first_list()
        page = TroublePage(error, lambda job: self._jobs.start(self._pool, job), self._shell.server)
        page.retry_requested.connect(self._open)
        self._shell.setCentralWidget(page)

    def _show_fault(
        self, kind: type[BaseException], error: BaseException, trace: TracebackType | None
    ) -> None:
        log.error("Unexpected fault in the window.", exc_info=(kind, error, trace))
        if self.context:
            self.context.show_error(f"{explain(error)}\nHelp › Show Logs has the details.")
        elif isinstance(error, Exception):
            self._show_problem(error)


def _open_server(
    name: str, folder: Path | None, last_project: str, connecting: "list[Client]"
) -> "Found":
    from forkyard.ui.boot.opening import open_server

    return open_server(name, folder, last_project, connecting)


def _open_data(is_listed: threading.Event, folder: Path | None, last_project: str) -> "Found":
    is_listed.wait(HEAD_START_SECONDS)
    from forkyard.ui.boot.opening import open_data  # Off the UI thread: it takes half a second.

    return open_data(folder, last_project)
