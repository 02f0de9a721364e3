"""Keeps garbage collection on the UI thread: a Qt object that is freed elsewhere can crash."""

import gc

from PySide6.QtCore import QObject, QTimer

INTERVAL_MS = 500
FIRST_MS = 3000  # What the start makes is kept, so collecting then would only delay it.


class Collector(QTimer):
    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent, interval=INTERVAL_MS)
        gc.disable()
        self.timeout.connect(_collect_if_due)
        QTimer.singleShot(FIRST_MS, self, self.start)


def _collect_if_due() -> None:
    counts, thresholds = gc.get_count(), gc.get_threshold()
    if counts[0] > thresholds[0]:
        gc.collect(max(age for age in range(3) if counts[age] > thresholds[age]))
