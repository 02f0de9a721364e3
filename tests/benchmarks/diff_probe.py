"""Runs inside a real application: selects a diff, scrolls through it, and prints what that took.

`python -m tests.benchmarks.diff_probe cola REPO`, or `... forkyard REPO RUN_ID`.
"""

import json
import os
import sys
import time
from pathlib import Path

import psutil
from PySide6.QtCore import QCoreApplication, QEvent, QObject, Qt, QTimer
from PySide6.QtWidgets import QAbstractSlider, QApplication

TICK_MS = 10
STALL_SECONDS = 0.05
QUIET_SECONDS = 2
GIVE_UP_SECONDS = 120
Step = QAbstractSlider.SliderAction


class Probe(QObject):
    """A stall is the gap between two ticks of a timer on the UI thread. Each tick takes a step."""

    def __init__(self, application):
        super().__init__(QCoreApplication.instance())
        self._application = application
        self._steps = self._script()
        self._figures = {}
        self._gaps = []
        self._painted_at = None
        self._started = self._last_stall = time.perf_counter()
        self._last_tick = time.perf_counter(), time.thread_time()
        timer = QTimer(self, interval=TICK_MS, timerType=Qt.TimerType.PreciseTimer)
        timer.timeout.connect(self._tick)
        timer.start()

    def eventFilter(self, watched, event):
        if event.type() == QEvent.Type.Paint and self._application.is_coloured():
            QTimer.singleShot(0, self._note_paint)  # By then, the frame is on screen.
        return False

    def _note_paint(self):
        self._painted_at = self._painted_at or time.perf_counter()

    def _tick(self):
        now, before = (time.perf_counter(), time.thread_time()), self._last_tick
        self._gaps.append((now[0] - before[0], now[1] - before[1]))
        self._last_tick = now
        if now[0] - before[0] > STALL_SECONDS:
            self._last_stall = now[0]
        if now[0] - self._started > GIVE_UP_SECONDS:
            self._leave(f"Gave up after {sorted(self._figures)}.", 1)
        next(self._steps)

    def _script(self):
        application = self._application
        while not application.prepare():
            yield
        yield from self._quiet()
        self._gaps.clear()
        yield from self._until_painted("first screen", application.select)
        yield from self._quiet()
        self._note_stalls("opening")

        view = application.view()
        for bar in (view.verticalScrollBar(), view.horizontalScrollBar()):
            for step in [Step.SliderSingleStepAdd] * 30 + [Step.SliderPageStepAdd] * 30:
                bar.triggerAction(step)
                yield
            for part in (0.3, 0.6, 0.1):
                bar.setValue(int(bar.maximum() * part))
                yield from self._pause(0.1)
            yield from self._until_painted("end", lambda bar=bar: _to_end(view, bar))
        yield from self._quiet()
        self._note_stalls("scrolling")
        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        self._figures["memory"] = sum(each.memory_info().rss for each in processes) / 2**20
        self._leave(json.dumps(self._figures), 0)

    def _until_painted(self, name, action):
        self._painted_at, start = None, time.perf_counter()
        self._application.watch(self)
        action()
        while not self._painted_at:
            yield
        self._application.view().viewport().removeEventFilter(self)
        self._figures[name] = max(self._figures.get(name, 0), self._painted_at - start)

    def _pause(self, seconds):
        end = time.perf_counter() + seconds
        while time.perf_counter() < end:
            yield

    def _quiet(self):
        self._last_stall = start = time.perf_counter()
        # A machine that is busy with other work never gets quiet.
        while time.perf_counter() < min(self._last_stall, start + 2) + QUIET_SECONDS:
            yield

    def _note_stalls(self, name):
        self._figures[name], self._figures[f"{name} cpu"] = map(max, zip(*self._gaps, strict=True))
        self._gaps.clear()

    def _leave(self, text, status):
        print(text, file=sys.stderr if status else sys.stdout, flush=True)
        for child in psutil.Process().children(recursive=True):
            child.kill()
        os._exit(status)


def _to_end(view, bar):
    bar.triggerAction(Step.SliderToMaximum)
    view.viewport().update()


class Cola:
    """The work tree has two changed files: a small one, then the big one."""

    def run(self, repo):
        from cola import app, main

        app.initialize()
        arguments = main.parse_args(["cola", "--repo", repo])
        self._context = app.application_init(arguments)
        self._is_prepared = False
        Probe(self)
        main.cmd_cola(arguments, self._context)

    def view(self):
        return self._context.view.diffeditor

    def prepare(self):
        if not (self._context.view and self._changed().childCount()):
            return False
        if not self._is_prepared:
            self._is_prepared = True
            self._context.view.setGeometry(0, 0, 1440, 900)
            self.view().set_intraline_diff_preset("line_only", update=True)
            self.select(0)
        return "small" in self.view().toPlainText()

    def watch(self, probe):
        self.view().viewport().installEventFilter(probe)

    def select(self, row=1):
        self._context.view.statuswidget.tree.setCurrentItem(self._changed().child(row))

    def is_coloured(self):
        return self.view().blockCount() > 100_000

    def _changed(self):
        return self._context.view.statuswidget.tree.topLevelItem(2)


class Forkyard:
    """The window opens on the newest run: a small change, or an answer that has no diff."""

    def run(self, repo, run_id):
        from forkyard.ui.boot import app

        def start(*arguments):
            made = QApplication(*arguments)
            Probe(self)
            return made

        self._run_id = run_id
        self._window = self._page = self._before = None
        app.QApplication = start
        app.run_window(Path(repo))

    def view(self):
        return self._page.widget.viewer.canvas

    def prepare(self):
        self._window = self._window or self._named("Window")
        tabs = self._window and self._window.centre.run and self._named("Tabs")
        self._page = tabs and tabs.pages["diff"]
        return tabs and tabs.pages[tabs.current].widget

    def watch(self, probe):
        self._page.use()
        self.view().viewport().installEventFilter(probe)

    def select(self):
        self._before = self._page.widget and self.view().feed.view
        self._window.context.open_run(self._run_id, "diff")

    def is_coloured(self):
        """Every row of the new diff's screen is there, and each line has its syntax colours."""
        from forkyard.ui.diff.painting.style import column_width

        canvas, feed = self.view(), self.view().feed
        if feed.view is None or feed.view is self._before:
            return False
        rows = feed.rows(canvas.top, canvas.bottom)
        if not rows or rows[-1].y + rows[-1].height < min(canvas.bottom, feed.height):
            return False
        files, [pane] = feed.contents.files, canvas.panes()
        column = canvas.horizontalScrollBar().value() / column_width()
        return all(
            line.column + len(line.text) >= min(column, line.columns)
            and feed.colourer.spans(files[row.file].version(pane.side_of(row)), line) is not None
            for row in rows
            if (line := pane.line_of(row))
        )

    def _named(self, name):
        shells = (w for w in QApplication.topLevelWidgets() if type(w).__name__ == "Shell")
        parts = (part for shell in shells for part in shell.findChildren(QObject))
        return next((part for part in parts if type(part).__name__ == name), None)


if __name__ == "__main__":
    {"cola": Cola, "forkyard": Forkyard}[sys.argv[1]]().run(*sys.argv[2:])
