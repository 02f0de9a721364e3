"""The window on a server, through a real sshd, with and without 100 ms of delay each way."""

import sys
import time
from contextlib import closing, suppress
from itertools import pairwise

from forkyard.ledger.store import Ledger
from forkyard.projects.opening import open_project
from forkyard.projects.settings import private_file
from forkyard.system.errors import ForkyardError
from forkyard.system.supervision import dismiss
from tests.benchmarks.diff import every_line_changed
from tests.benchmarks.figures import limit, note, private_home
from tests.benchmarks.probing import screen
from tests.support.repos import commit_files, git, make_repo, write_files
from tests.support.runs import DONE, Yard
from tests.support.scripted import rule
from tests.support.servers import running_box

DELAY = 0.1
ROUNDS = 2
TICK = 0.01
PIXELS_A_SECOND = 6000  # A hard flick of a trackpad, or eight pages a second.
SCROLL_SECONDS = 5


def main():
    with private_home() as scratch, closing(Ledger()) as ledger, screen():
        big, small = _runs(ledger, scratch)
        with running_box(scratch / "box") as box:
            window = Window()
            try:
                _measure(window, box.network, big, small)
            finally:
                window.startup.finish()
        with suppress(ForkyardError):
            dismiss()


def _measure(window, network, big, small):
    def opening(delay, rounds):
        network.delay = delay
        return min(window.open(run) for run in small * rounds)

    note("a run opens with no delay", opening(0, ROUNDS), "s")
    # With round trips of a second, which is longer than all the work, the seconds count them.
    limit("round trips to open a run", int(opening(0.5, 1)), at_most=3)
    note("a run opens with 100 ms each way", opening(DELAY, ROUNDS), "s")
    note("100,000 lines, first coloured screen", window.open(big), "s")
    stall, busy, blank = window.scroll()
    limit("100,000 lines, frames that lack a row while scrolling", blank, at_most=0)
    name = "100,000 lines, longest stall while scrolling"
    limit(name, 1000 * stall, at_most=50, unit="ms")
    note("100,000 lines, most CPU time of the UI thread in one stall", busy, "s")
    note("100,000 lines, rows after a jump to the end", window.jump(), "s")


def _runs(ledger, scratch):
    repo = make_repo(scratch / "shop", {"a.py": "small = 0\n", **every_line_changed(1)})
    git(repo, "switch", "--quiet", "--create", "changed")
    commit_files(repo, every_line_changed(2))
    git(repo, "switch", "--quiet", "main")
    yard = Yard(ledger, open_project(ledger, repo))
    write_files(private_file(yard.project).parent, {private_file(yard.project).name: ""})
    yard.author(
        rule("Big", {"shell": "git checkout changed -- ."}, DONE),
        rule(r"Small (?P<n>\d)", {"write": "a.py", "content": "small = {{n}}\n"}, DONE),
    )
    return yard.run("Big"), [yard.run(f"Small {n}") for n in (1, 2)]


class Window:
    def __init__(self):
        from PySide6.QtWidgets import QApplication

        from forkyard.ui.boot.app import SWITCH_SECONDS
        from forkyard.ui.boot.garbage import Collector
        from forkyard.ui.boot.shell import Shell
        from forkyard.ui.boot.startup import Startup

        sys.setswitchinterval(SWITCH_SECONDS)
        self._application = QApplication([])
        Collector(self._application)
        self.shell = Shell("box")
        self.shell.show()
        self.startup = Startup(self.shell, None)
        self._until(lambda: self._part("DiffTab") and self._has_rows())

    def open(self, run):
        """Until its header, its conversation and its coloured diff are all there."""
        context, tab = self.startup.context, self._part("DiffTab")
        view, history = self._part("RunView"), self._part("History")
        if view.snapshot and view.snapshot.run.id == run.id:
            return float("inf")
        self._pause(0.5)
        self._until(context.is_idle)
        start = time.perf_counter()
        context.open_run(run.id)
        self._until(
            lambda: (
                view.snapshot
                and view.snapshot.run.id == run.id
                and history.seat
                and history.seat.run_id == run.id
                and tab._state
                and tab._state.run.id == run.id
                and self._has_rows(coloured=True)
            )
        )
        return time.perf_counter() - start

    def scroll(self):
        """The longest gap between frames, the most CPU time in one, and the incomplete frames."""
        self._pause(1)  # The time to read a few lines.
        bar, frames, blank = self._canvas.verticalScrollBar(), [], 0
        start = time.perf_counter()
        while (now := time.perf_counter()) < start + SCROLL_SECONDS:
            bar.setValue(int((now - start) * PIXELS_A_SECOND))
            self._application.processEvents()
            blank += not self._has_rows()
            frames.append((time.perf_counter(), time.thread_time()))
            time.sleep(TICK)
        gaps = [(b[0] - a[0], b[1] - a[1]) for a, b in pairwise(frames)]
        return *map(max, zip(*gaps, strict=True)), blank

    def jump(self):
        bar, start = self._canvas.verticalScrollBar(), time.perf_counter()
        bar.setValue(bar.maximum())
        self._until(self._has_rows)
        return time.perf_counter() - start

    def _has_rows(self, *, coloured=False):
        canvas = self._canvas
        feed, rows = canvas.feed, canvas.feed.rows(canvas.top, canvas.bottom)
        if not rows or rows[0].y > canvas.top:
            return False
        if rows[-1].y + rows[-1].height < min(canvas.bottom, feed.height):
            return False
        lines = ((feed.contents.files[row.file].new, row.new) for row in rows if row.new)
        return not coloured or all(feed.colourer.spans(*line) is not None for line in lines)

    def _part(self, name):
        from PySide6.QtWidgets import QWidget

        found = next(
            (w for w in self.shell.findChildren(QWidget) if type(w).__name__ == name), None
        )
        if found and name == "DiffTab":
            self._canvas = found.viewer.canvas
        return found

    def _pause(self, seconds):
        end = time.perf_counter() + seconds
        self._until(lambda: time.perf_counter() > end)

    def _until(self, condition):
        deadline = time.perf_counter() + 60
        while not condition():
            assert time.perf_counter() < deadline, "The window never got there."
            self._application.processEvents()
            time.sleep(0.002)
