"""The supervisor's loop in this process, with workers that are only counted."""

from types import SimpleNamespace

import pytest

from forkyard.presence.pausing import pause
from forkyard.supervisor import loop, services
from forkyard.supervisor.desk import Desk, Loan
from forkyard.system import launcher, supervision


@pytest.fixture
def desk(monkeypatch):
    desk = Desk("key", {}, lambda: None)

    def lend(subjects):
        for subject in subjects:
            desk.keep(subject, Loan(1, {"LENT": "yes"}))

    monkeypatch.setattr(supervision, "lend_environment", lend)
    return desk


@pytest.fixture
def starts(monkeypatch):
    """Each worker fails at once."""
    starts = []

    def start(*arguments, **_):
        starts.append(arguments[-1])
        return SimpleNamespace(returncode=1)

    monkeypatch.setattr(launcher, "start_detached", start)
    return starts


def test_it_leaves_only_once_nothing_goes_on_or_waits(yard, desk, monkeypatch):
    monkeypatch.setattr(loop, "IDLE_SECONDS", 0)
    assert loop.Supervisor(yard.ledger, desk, stays=False).run()
    desk.is_closed = False
    pause(yard.ledger, None)
    yard.start()
    monkeypatch.setattr(desk.news, "wait", lambda _: yard.ledger.path.unlink())
    assert not loop.Supervisor(yard.ledger, desk, stays=False).run()


def test_a_service_that_raises_is_shown_and_the_rest_go_on(yard, desk, starts, monkeypatch):
    monkeypatch.setattr(loop, "SERVICES", {"Faulty": lambda *_: 1 / 0, **services.SERVICES})
    run = yard.start()
    loop.Supervisor(yard.ledger, desk, stays=True).look()
    assert starts == [run.id]
    assert list(desk.problems.values()) == [
        "Faulty: Unexpected ZeroDivisionError: division by zero"
    ]


def test_a_worker_that_keeps_failing_is_started_ever_more_slowly_and_shown(yard, desk, starts):
    run = yard.start()
    supervisor = loop.Supervisor(yard.ledger, desk, stays=True)
    desk.failures["run", run.id] = "The disk is full."
    for _ in range(8):
        supervisor.look()
    assert 3 <= len(starts) < 8
    assert "keeps failing" in (problem := "".join(desk.problems.values())) and "is full" in problem
