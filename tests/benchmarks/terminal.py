"""The window's terminal under a flood of output, and how soon Ctrl+C ends one."""

import gc
import os
import time
from itertools import pairwise

from tests.benchmarks import figures

MEGABYTES = 100
LINE = "tests/test_orders.py::test_total_{0} \x1b[32mPASSED\x1b[0m \x1b[1m漢字\x1b[0m {1}\n"


def measure(folder):
    from PySide6.QtCore import Qt, QTimer
    from PySide6.QtTest import QTest
    from PySide6.QtWidgets import QApplication

    from forkyard.ledger.store import Ledger
    from forkyard.ui.terminal.view import TerminalView
    from tests.support.windows import delete_windows, make_context

    block = "".join(LINE.format(n, "." * (n % 90)) for n in range(20_000)).encode()[:1_000_000]
    (folder / "block").write_bytes(block)
    app = QApplication.instance() or QApplication([])
    gc.disable()  # As in the app: only the UI thread may free Qt objects.
    context = make_context(Ledger())

    def flood(script, interrupt_after=None):
        """The seconds to its end, and the clocks at each turn of the event loop."""
        view = TerminalView(context, ["/bin/sh", "-c", script])
        view.resize(1280, 720)
        view.show()
        turns, began = [], [time.perf_counter()]
        beat = QTimer(view, interval=1, timerType=Qt.TimerType.PreciseTimer)
        beat.timeout.connect(lambda: turns.append((time.perf_counter(), time.thread_time())))
        beat.start()

        def interrupt():
            began[0] = time.perf_counter()
            QTest.keyClick(view, Qt.Key.Key_C, Qt.KeyboardModifier.ControlModifier)

        if interrupt_after:
            QTimer.singleShot(interrupt_after, interrupt)
        view.ended.connect(lambda _: app.exit())
        app.exec()
        beat.stop()
        view.hide()
        return time.perf_counter() - began[0], turns

    flood(f"head -c 1000 {folder}/block")  # Loads the fonts.
    seconds, turns = flood(f"for _ in $(seq {MEGABYTES}); do cat {folder}/block; done")
    stopping, _ = flood("exec yes", interrupt_after=1000)
    context.close()
    delete_windows()
    gc.enable()
    by_clock, by_cpu = (1000 * max(b[n] - a[n] for a, b in pairwise(turns)) for n in (0, 1))
    figures.note(f"{MEGABYTES} MB of coloured text", MEGABYTES / seconds, "MB/s")
    figures.limit("longest stall, in the UI thread's CPU time", by_cpu, at_most=50, unit="ms")
    figures.note("longest stall by the clock", by_clock, "ms")
    figures.limit("from Ctrl+C to the end of a flood", stopping, at_most=1, unit="s")


def main():
    platform = os.environ.get("QT_QPA_PLATFORM", "offscreen")
    with figures.private_home(QT_QPA_PLATFORM=platform) as folder:
        measure(folder)
