"""Measures the forks that are on screen, one at a time, and keeps the numbers fresh."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from PySide6.QtCore import QObject, QTimer, Signal

from forkyard import api
from forkyard.api.client import Client
from forkyard.api.values.forks import Fork, ListedFork, Summary
from forkyard.system.errors import explain
from forkyard.ui.context import Context

BUSY_SECONDS, QUIET_SECONDS, SIZE_SECONDS = 5, 60, 120
# Where a look is slow, as in a huge project, it is repeated that much less often.
REST_PER_SECOND_OF_WORK = 20
# Between routine looks at any forks. Back to back, their git calls stall a busy machine.
GAP_PER_SECOND_OF_WORK = 8


@dataclass(frozen=True)
class Reading:
    summary: Summary | None = None
    size: int | None = None
    problem: str = ""
    at: float = 0
    took: float = 0
    sized_at: float = 0


class Gauge(QObject):
    changed = Signal()
    rested = Signal()

    def __init__(self, context: Context, parent: QObject) -> None:
        super().__init__(parent)
        self._context = context
        self._readings: dict[str, Reading] = {}
        self._fresh: set[str] = set()
        self._in_use: set[str] = set()
        self._is_reading = False
        self._gap = QTimer(self, singleShot=True)
        self._gap.timeout.connect(self.rested)

    def of(self, fork: Fork) -> Reading:
        return self._readings.get(fork.id, Reading()) if fork.status == "active" else Reading()

    def doubt(self, fork_ids: Iterable[str] | None = None) -> None:
        """Have these, or all, measured again. The old numbers stay until then."""
        self._fresh = set() if fork_ids is None else self._fresh.difference(fork_ids)

    def measure(self, shown: Sequence[ListedFork]) -> None:
        """Start on the one that has waited longest, if any is due."""
        # A turn's last edits come after its last reading, and it may end without an event.
        released = self._in_use.intersection(each.fork.id for each in shown if not each.in_use)
        self._in_use = (self._in_use - released) | {each.fork.id for each in shown if each.in_use}
        self.doubt(released)
        due = [each.fork for each in shown if self._is_due(each)]
        if self._is_reading or not due:
            return
        fork, core = min(due, key=lambda each: self.of(each).at), self._context.core
        last = self.of(fork)

        def take(reading: Reading) -> None:
            self._is_reading, self._readings[fork.id] = False, reading
            self._gap.start(round(1000 * reading.took * GAP_PER_SECOND_OF_WORK))
            self.changed.emit()

        def fail(error: Exception) -> None:
            take(Reading(problem=explain(error), at=time.monotonic()))

        self._is_reading = True
        self._fresh.add(fork.id)
        self._context.load(self, "reading", lambda: _read(core, fork, last), take, fail)

    def _is_due(self, listed: ListedFork) -> bool:
        last = self.of(listed.fork)
        rest = BUSY_SECONDS if listed.in_use or last.problem else QUIET_SECONDS
        is_old = time.monotonic() - last.at > max(rest, last.took * REST_PER_SECOND_OF_WORK)
        is_due = listed.fork.id not in self._fresh or (is_old and not self._gap.isActive())
        return is_due and listed.fork.status == "active"


def _read(core: Client, fork: Fork, last: Reading) -> Reading:
    started = time.monotonic()
    summary = core.call(api.forks.summary(fork))
    if not fork.is_on_disk:
        return Reading(summary, at=started)
    is_same = last.summary and last.summary.tree == summary.tree
    if not is_same or started - last.sized_at > SIZE_SECONDS:
        last = replace(last, size=core.call(api.forks.size(fork)), sized_at=started)
    now = time.monotonic()
    return replace(last, summary=summary, problem="", at=now, took=now - started)
