"""Blocking work off the UI thread, with its result brought back to that thread."""

import threading
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import count
from typing import Any

from PySide6.QtCore import QObject, Qt, Signal


@dataclass
class BackgroundJob:
    function: Callable[[], Any]
    on_result: Callable[[Any], object]
    on_error: Callable[[Exception], object]
    wanted: bool = True
    result: Any = None
    error: Exception | None = None


class Jobs(QObject):
    """Threads get only a job's number. Its closures may hold the last reference to a widget,
    which has to be dropped on the UI thread."""

    finished = Signal()
    _ended = Signal(int)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.open: dict[int, BackgroundJob] = {}
        self.closing = threading.Event()
        self._numbers = count()
        self._ended.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    def start(self, pool: Executor, job: BackgroundJob) -> None:
        if not self.closing.is_set():
            number = next(self._numbers)
            self.open[number] = job
            pool.submit(self._work, number)

    def _work(self, number: int) -> None:
        _perform(self.open[number])
        self._ended.emit(number)

    def _deliver(self, number: int) -> None:
        job = self.open.pop(number)
        if self.closing.is_set():
            return
        try:
            if job.wanted and job.error:
                job.on_error(job.error)
            elif job.wanted:
                job.on_result(job.result)
        finally:
            self.finished.emit()


def _perform(job: BackgroundJob) -> None:
    try:
        if job.wanted:
            job.result = job.function()
    except Exception as error:
        job.error = error
