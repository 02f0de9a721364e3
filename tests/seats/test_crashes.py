"""The worker is killed at each step of a handoff. No prompt is lost, and none comes twice."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from forkyard.backends.scripted.backend import ScriptedSession
from forkyard.seats.history import past
from forkyard.seats.turns.delivery import MAYBE_REPEATED
from forkyard.usage.events import UsageRecorded
from tests.seats import doomed_worker
from tests.seats.bench import FULL, NOTE, READY, Bench
from tests.seats.doomed_worker import HELD, heard_file, listening_turn
from tests.support.runs import DONE, EDIT
from tests.support.scripted import rule


def kill_and_resume(yard, kind, when, **asked):
    run = yard.start("The task", here=True, **asked)
    command = [sys.executable, "-P", "-m", doomed_worker.__name__, run.id, kind, when]
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    worker = subprocess.run(command, cwd=yard.repo.parent, env=environment)
    assert worker.returncode != 0 and yard.now(run).status == "running"
    run = yard.drive(run)
    assert run.status == "approved", run.detail
    return Bench.of_run(yard, run)


@pytest.mark.parametrize(
    ("kind", "when"),
    [
        ("seat.turn_ended", "after"),
        ("handoff.requested", "after"),
        ("handoff.noted", "before"),
        ("handoff.noted", "after"),
        ("handoff.swapped", "before"),
        ("handoff.swapped", "after"),
        ("seat.prompts_sent", "after"),
        ("seat.prompts_delivered", "after"),
    ],
)
def test_a_kill_at_each_step_of_a_handoff(yard, monkeypatch, kind, when):
    monkeypatch.setattr(ScriptedSession, "take_turn", listening_turn)
    work = rule("^The task", EDIT | {"usage": FULL}, {"sleep": 600})
    yard.author(READY, NOTE, work, rule("", {"sleep": 0.2}, DONE))
    bench = kill_and_resume(yard, kind, when)
    [row] = bench.handoffs
    assert row.event.brief.endswith("Half of it is done.") and not bench.pending
    heard = [json.loads(line) for line in heard_file().read_text().splitlines()]
    assert sum(text.startswith("The task") for text in heard) == 1
    [carrier] = [
        n
        for n, text in enumerate(heard)
        if any(held in text for held in HELD) and "VERDICT" not in text
    ]
    assert carrier > max(n for n, text in enumerate(heard) if text.startswith("# Brief"))
    assert heard[carrier].count(HELD[0]) == heard[carrier].count(HELD[1]) == 1
    assert heard[carrier].index(HELD[0]) < heard[carrier].index(HELD[1])
    # A backend with no transcript cannot show whether a message that was on its way arrived.
    assert (MAYBE_REPEATED in heard[carrier]) == (kind == "seat.prompts_sent")
    with bench.ledger.read() as db:
        inputs = [used.input for _, used in past(db, bench.id, UsageRecorded)]
    assert inputs.count(FULL["input"]) == 1


@pytest.mark.usefixtures("no_mcp")
@pytest.mark.parametrize(("backend", "tokens"), [("claude", 330_000), ("codex", 225_000)])
def test_a_real_agents_transcript_shows_that_a_prompt_arrived(yard, model, backend, tokens):
    """The kill comes after the successor has read the prompts, but before that is on record."""
    fills = EDIT | {"write": "c.txt", "usage": {"input": tokens}}
    work = rule("^The task", {"read": "a.txt"}, fills, {"sleep": 60})
    server = model([READY, NOTE, work])
    bench = kill_and_resume(yard, "seat.prompts_delivered", "before", author=backend)
    context = json.dumps(server.last_body)
    assert [context.count(held) for held in HELD] == [1, 1]
    assert "cut short" in server.requests[-1]["prompt"] and MAYBE_REPEATED not in context
    assert len(bench.handoffs) == 1
