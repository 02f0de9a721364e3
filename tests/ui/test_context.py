import asyncio
import threading

from PySide6.QtCore import QObject
from shiboken6 import delete

from forkyard.ledger.events import Event
from forkyard.projects.events import CommandsTrusted, ProjectEvent
from forkyard.runs.events import RunEvent
from forkyard.system.errors import ForkyardError
from tests.support.clicks import settle, until

EVENT = CommandsTrusted(commands=[], digest="d")


def test_a_superseded_load_is_dropped_and_work_stays_off_the_ui_thread(context):
    owner, release, results = QObject(), threading.Event(), []
    context.load(owner, "key", release.wait, results.append)
    context.load(owner, "key", threading.current_thread, results.append)
    until(lambda: results)
    release.set()
    settle(context)
    assert len(results) == 1
    assert results[0] is not threading.main_thread()


def test_a_dead_owner_gets_no_result(context):
    owner, results = QObject(), []
    context.load(owner, "key", lambda: 1, results.append)
    delete(owner)
    settle(context)
    assert results == []


def test_a_watcher_gets_its_kinds_once_and_in_order(context, ledger):
    owner, seen, others = QObject(), [], []
    context.watch(owner, (ProjectEvent,), seen.extend)
    context.watch(owner, (RunEvent,), others.extend)
    written = [ledger.append(EVENT, "p") for _ in range(20)]
    until(lambda: len(seen) >= 20)
    assert [event.seq for event in seen] == written
    assert others == []


def test_a_stream_of_events_cannot_starve_a_slow_load(context, ledger):
    owner, release, results, seen = QObject(), threading.Event(), [], []
    context.watch(owner, (Event,), lambda _: context.load(owner, "k", release.wait, results.append))
    context.watch(owner, (Event,), seen.extend)
    for count in (1, 2, 3):
        ledger.append(EVENT, "p")
        until(lambda count=count: len(seen) == count)
    release.set()
    until(lambda: len(results) == 2)


def test_a_refused_action_is_shown_and_an_unexpected_fault_is_logged_too(context, caplog):
    def refuse():
        raise ForkyardError("No.")

    context.act("Refusing", refuse)
    settle(context)
    context.act("Failing", lambda: 1 / 0)
    settle(context)
    assert context.errors == ["No.", "Unexpected ZeroDivisionError: division by zero"]
    assert len(caplog.records) == 1
    caplog.clear()


def test_cancel_stops_a_coroutine_and_a_function_that_reports(context, declare):
    async def wait() -> None:
        await asyncio.sleep(600)

    def step(progress) -> None:
        while True:
            progress("again")
            threading.Event().wait(0.01)

    waiting = context.act("Waiting", declare(wait)())
    stepping = context.act("Stepping", declare(step)())
    until(lambda: waiting.cancellable and stepping.step)
    waiting.cancel()
    stepping.cancel()
    settle(context)
    assert (context.notices, context.activities) == (["Cancelled."] * 2, [])
