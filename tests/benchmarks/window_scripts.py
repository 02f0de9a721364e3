"""What `window_probe` does inside a window. Each script yields the seconds to wait."""

import os
import time

GIVE_UP_SECONDS = 150
FILTERS = (
    *("w", "web", "retry webhooks", "merged"),  # A full page.
    *("ticket 4242", "ticket 01092"),  # A few runs: the second word of the latter is in one id.
    *("failed", "nothing like it", "zq", "fix zq"),  # None.
    "ticket 424",  # In a tenth of the data, about as many runs as "ticket 4242" lists in all of it.
)


def bare(window, figures, started):
    yield 0.5
    figures["memory"] = _megabytes()


def start(shell, figures, started):
    def wake_the_rest():  # The window calls this as soon as it has painted the list.
        figures["listed"] = time.time() - started
        type(window)._wake(window)

    from PySide6.QtWidgets import QListWidget

    yield from _until(lambda: shell.centralWidget() or shell.findChild(QListWidget), 0.002)
    if not shell.centralWidget():  # The supervisor's list is painted as it is made.
        figures["first list"] = time.time() - started
    window = yield from _window(shell)
    window._wake = wake_the_rest
    _, runs = yield from _listed(shell)
    figures.setdefault("listed", time.time() - started)
    figures.setdefault("first list", figures["listed"])
    yield from _settled(window)
    figures["settled"] = time.time() - started
    figures["memory"], figures["with helpers"] = _megabytes(), _megabytes(helpers=True)
    painted = []

    def paint():  # At once: a later paint would find the rows' text laid out already.
        runs.view.viewport().repaint()
        painted.append(time.perf_counter())

    runs.rows.loaded.connect(paint)
    for text in FILTERS:
        painted.clear()
        typed = time.perf_counter()
        runs.filter.setText(text)
        yield from _until(lambda: painted)
        figures[f"filter {text}"] = painted[0] - typed
        yield 0.03


def idle(shell, figures, started, seconds):
    window, _ = yield from _listed(shell)
    yield from _settled(window)
    yield 5
    before = _cpu_seconds()
    yield float(seconds)
    figures["cpu"] = (_cpu_seconds() - before) / float(seconds)


def browse(shell, figures, started, count):
    """Opens the runs in turn, each on the next of its tabs."""
    window, runs = yield from _listed(shell)
    yield from _settled(window)
    figures["memory"], tabs = [], ("diff", "conversation", "checks", "review")
    for number in range(int(count)):
        while number >= len(listed := [row.run for row in runs.rows.rows if row.run]):
            runs.rows.fetchMore()
            yield from _until(window.context.is_idle)
        window.context.open_run(listed[number].id, tabs[number % len(tabs)])
        for _ in range(2):  # The first paint may start more loads.
            yield from _until(window.context.is_idle, 0.002)
            yield 0.002
        if (number + 1) % 100 == 0:
            yield 0.6
            figures["memory"].append(_megabytes(helpers=True))


def stream(shell, figures, started, signals, run_id=None):
    """Between the files "go" and "end": the longest stall, and when events reach the window."""
    window, _ = yield from _listed(shell)
    figures["arrived"], figures["painted"] = arrived, painted = [], []
    if run_id:
        window.context.open_run(run_id, "conversation")
    yield from _settled(window)
    if run_id:
        from forkyard.seats.events import SeatEvent

        _note_paints(shell, painted)
        window.context.watch(
            window, (SeatEvent,), lambda batch: arrived.append((batch[-1].seq, time.time()))
        )
    open(os.path.join(signals, f"ready-{os.getpid()}"), "w").close()
    yield from _until(lambda: os.path.exists(os.path.join(signals, "go")))
    gaps, last = [], time.perf_counter()
    while not os.path.exists(os.path.join(signals, "end")):
        yield 0.01
        gaps.append(time.perf_counter() - last)
        last += gaps[-1]
    figures["stall"] = max(gaps)


def _note_paints(shell, painted):
    from PySide6.QtCore import QEvent, QObject

    from forkyard.ui.conversation.view import ConversationView

    class Witness(QObject):
        def eventFilter(self, watched, event):
            if event.type() != QEvent.Type.Paint:
                return False
            view.paintEvent(event)
            ends = " ".join(block.entry.text[-40:] for _, block in view.in_sight[-3:])
            painted.append((ends, time.time()))
            return True

    view = shell.findChild(ConversationView)
    view.viewport().installEventFilter(Witness(view))


def _window(shell):
    yield from _until(shell.centralWidget)
    [window] = [child for child in shell.children() if type(child).__name__ == "Window"]
    return window


def _listed(shell):
    window = yield from _window(shell)
    yield from _until(lambda: (runs := window.docks.runs.widget) and runs.rows.rows)
    return window, window.docks.runs.widget


def _settled(window):
    """Until every dock in sight has loaded."""
    for _ in range(3):
        yield from _until(window.context.is_idle)
        yield 0.1


def _until(condition, pause=0.01):
    deadline = time.monotonic() + GIVE_UP_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "The condition never held."
        yield pause


def _megabytes(helpers=False):
    import psutil

    processes = [psutil.Process(), *(psutil.Process().children() if helpers else [])]
    return sum(process.memory_info().rss for process in processes) / 1e6


def _cpu_seconds():
    import psutil

    processes = [psutil.Process(), *psutil.Process().children()]
    return sum(sum(process.cpu_times()[:4]) for process in processes)
