"""The driver's decisions, without a driver."""

from types import SimpleNamespace

import pytest

from forkyard.backends.events import Failure, FailureKind
from forkyard.seats.turns.exchange import Ended
from forkyard.seats.turns.poller import SeatState
from forkyard.seats.turns.rules import GoOn, NextStep, after_exchange, next_step
from forkyard.seats.turns.turn import TurnResult

OVERFLOW, LOST, CRASH = (
    Failure(FailureKind(k), "") for k in ("overflow", "unknown_session", "other")
)


@pytest.mark.parametrize(
    ("facts", "step"),
    [
        ("", NextStep.FINISH),
        ("paused", NextStep.FINISH),
        ("asked", NextStep.WAIT),
        ("pending", NextStep.DELIVER),
        ("pending asked", NextStep.DELIVER),
        ("pending handoff", NextStep.HAND_OFF),
        ("pending paused", NextStep.WAIT),
        ("handoff paused", NextStep.WAIT),
        ("asked answered pending handoff paused", NextStep.PASS_ON_ANSWERS),
    ],
)
def test_the_next_step(facts, step):
    state = SeatState(
        SimpleNamespace(handoff_reason="fill" if "handoff" in facts else None),
        paused="paused" in facts,
        blocked=False,
        pending={1: "waiting"} if "pending" in facts else {},
        answers={"ask": "yes"} if "answered" in facts else {},
    )
    assert next_step(state, awaits_answer="asked" in facts) is step


@pytest.mark.parametrize(
    ("failure", "stop", "facts", "sequel"),
    [
        (None, None, "", GoOn()),
        (None, None, "full", GoOn("fill")),
        (None, "handoff", "full", GoOn("fill")),
        (None, "paused", "full", GoOn()),
        (None, "timed_out", "full switch", TurnResult("a", timed_out=True)),
        (OVERFLOW, None, "curable", GoOn("compaction")),
        (LOST, None, "curable", GoOn("lost")),
        (OVERFLOW, None, "", TurnResult("a", OVERFLOW)),
        (CRASH, None, "curable full", TurnResult("a", CRASH)),
        (CRASH, None, "switch", GoOn()),
    ],
)
def test_what_follows_an_exchange(failure, stop, facts, sequel):
    assert sequel == after_exchange(
        Ended("a", failure, stop),
        switch_due="switch" in facts,
        may_cure="curable" in facts,
        handoff_due="fill" if "full" in facts else None,
    )
