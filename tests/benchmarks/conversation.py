"""The Conversation tab over a very long history, against the same tab over a short one."""

import gc
import os
import statistics
import time

from tests.benchmarks import figures

# Events. A history that fits the cache of laid-out entries would scroll with no layout at all.
SHORT, LONG = 4_000, 200_000
STEPS = 400
ANSWER = (
    "## Step {n}\n\nThe retry loop in `deliver()` now **backs off**, and gives up on a 4xx.\n\n"
    "```python\nfor attempt in range({n}):\n    sleep(backoff(attempt))\n```\n\n- one\n- two\n"
)


def write_history(bench, count):
    from forkyard.ledger.schema import events as table
    from forkyard.seats import events

    rows = []
    for n in range(count // 4):
        call = {"call": f"c{n}", "name": "Bash", "tool_kind": "command"}
        for event in (
            events.CallStarted(**call, summary=f"pytest -q tests/test_{n}.py"),
            events.CallFinished(call=f"c{n}", output="12 passed\n" * 40),
            events.AgentSaid(message=f"m{n}", text=ANSWER.format(n=n)),
            events.AgentSaid(message=f"m{n}", text="That is all for this step."),
        ):
            rows.append({"kind": event.kind, "payload": event.model_dump_json()})
    with bench.ledger.write() as tx:
        tx.db.execute(table.insert().values(at=tx.now, actor="agent", subject=bench.id), rows)


def seconds_to_open(history, seat):
    from tests.support.clicks import until

    history.show_seat(None)

    def show():
        history.show_seat(seat)
        until(lambda: history.view.in_sight)
        history.view.viewport().repaint()

    return figures.seconds(show)


def scroll_costs(context, history, seat):
    """The UI thread's CPU time for each step up, with the page that the step may load."""
    from tests.support.clicks import settle

    seconds_to_open(history, seat)
    bar, costs = history.view.verticalScrollBar(), []
    for _ in range(STEPS):
        if not bar.value():
            seconds_to_open(history, seat)
        start = time.thread_time()
        bar.setValue(bar.value() - 300)
        settle(context)
        costs.append(1000 * (time.thread_time() - start))
    return costs


def measure(folder):
    from PySide6.QtWidgets import QApplication

    from forkyard.ledger.store import Ledger
    from forkyard.projects.opening import open_project
    from forkyard.ui.conversation.history import History
    from forkyard.ui.widgets import EmptyState
    from tests.seats.bench import Bench
    from tests.support.repos import make_repo
    from tests.support.windows import delete_windows, make_context

    ledger = Ledger()
    project = open_project(ledger, make_repo(folder / "shop"))
    short, long = (Bench(ledger, project, f"{name}/author") for name in ("short", "long"))
    write_history(short, SHORT)
    write_history(long, LONG)
    _app = QApplication.instance() or QApplication([])
    gc.disable()  # As in the app: only the UI thread may free Qt objects.
    context = make_context(ledger)
    history = History(context, EmptyState(""))
    history.resize(840, 700)
    history.show()
    opening = figures.medians(
        lambda: seconds_to_open(history, long.id), lambda: seconds_to_open(history, short.id)
    )
    costs = [scroll_costs(context, history, each.id) for each in (long, short)]
    context.close()
    delete_windows()
    gc.enable()
    baseline = f"{SHORT:,} events"
    figures.ratio(f"open {LONG:,} events", *opening, at_most=1.5, of=baseline)
    typical = map(statistics.median, costs)
    figures.ratio("scroll step, median", *typical, at_most=1.5, unit="ms", of=baseline)
    figures.limit("scroll step, slowest", max(costs[0]), at_most=50, unit="ms")


def main():
    platform = os.environ.get("QT_QPA_PLATFORM", "offscreen")
    with figures.private_home(QT_QPA_PLATFORM=platform) as folder:
        measure(folder)
