"""Hands batches of events to the widgets that asked for them."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field

from PySide6.QtCore import QObject, Qt, Signal
from shiboken6 import isValid

from forkyard.api.values.events import Envelope, Event, is_one_of
from forkyard.ui.background.jobs import Jobs


@dataclass
class Watcher:
    owner: QObject
    kinds: tuple[type[Event], ...]
    callback: Callable[[list[Envelope]], object]
    backlog: list[Envelope] = field(default_factory=list)
    loading: set[int] = field(default_factory=set)


class Watchers(QObject):
    """A watcher's next batch waits for the loads that its last one started. Otherwise a steady
    stream of events would supersede each load before it could show."""

    arrived = Signal(object)

    def __init__(self, parent: QObject, jobs: Jobs) -> None:
        super().__init__(parent)
        self._jobs = jobs
        self._watchers: list[Watcher] = []
        self.arrived.connect(self._take, Qt.ConnectionType.QueuedConnection)
        jobs.finished.connect(self._flush)

    def add(self, watcher: Watcher) -> None:
        self._watchers.append(watcher)

    def _take(self, batch: list[Envelope]) -> None:
        for watcher in self._watchers:
            watcher.backlog += [event for event in batch if is_one_of(event, *watcher.kinds)]
        self._flush()

    def _flush(self) -> None:
        jobs = self._jobs
        self._watchers = [watcher for watcher in self._watchers if isValid(watcher.owner)]
        for watcher in [] if jobs.closing.is_set() else list(self._watchers):
            waiting = any(n in jobs.open and jobs.open[n].wanted for n in watcher.loading)
            if watcher.backlog and not waiting:
                batch, watcher.backlog, before = watcher.backlog, [], set(jobs.open)
                try:
                    watcher.callback(batch)
                except Exception:  # One widget's fault must not starve the others.
                    sys.excepthook(*sys.exc_info())
                watcher.loading = set(jobs.open) - before
