"""Goals with no worker: what their steps, a cancel and a pause do to the queue."""

import pytest

from forkyard.goals import actions
from forkyard.goals.advancing import advance
from forkyard.runs.queue import places
from forkyard.runs.records import list_runs
from forkyard.system import supervision
from tests.goals.conftest import task


@pytest.fixture
def goal(goals, monkeypatch):
    monkeypatch.setattr(supervision, "lend_environment", lambda _: None)
    return goals.start(*map(task, "abcd"))


def statuses(ledger):
    with ledger.read() as db:
        return [run.status for run in list_runs(db)]


def test_a_goal_leaves_room_in_the_queue_for_other_runs(yard, ledger, goal, monkeypatch):
    monkeypatch.setattr(places, "QUEUE_LIMIT", 103)
    assert advance(ledger, goal.id) and advance(ledger, goal.id)
    assert statuses(ledger) == ["queued"] * 3
    assert yard.start().status == "queued"


@pytest.mark.parametrize("how", ["the goal", "everything"])
def test_a_cancel_is_one_transaction(ledger, goals, goal, monkeypatch, how):
    advance(ledger, goal.id)
    write, writes = ledger.write, []
    monkeypatch.setattr(ledger, "write", lambda **options: writes.append(1) or write(**options))
    actions.cancel(ledger, goal.id) if how == "the goal" else actions.cancel_everything(
        ledger, None
    )
    assert (statuses(ledger), goals.now(goal).status) == (["cancelled"] * 4, "cancelled")
    assert len(writes) == 1
