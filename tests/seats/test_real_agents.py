"""Handoffs of the real programs, against the scripted model."""

import json
from pathlib import Path

import pytest

from forkyard.runs import actions
from forkyard.seats import events
from forkyard.seats.handoffs.threshold import fill_percent
from forkyard.settings.files import edit_file
from forkyard.settings.toml_text import user_file
from forkyard.usage.totals import run_usage
from tests.seats.bench import GO_ON, NOTE, READY, Bench
from tests.support.commands import forkyard_json
from tests.support.repos import git
from tests.support.scripted import rule

pytestmark = pytest.mark.usefixtures("no_mcp")

TASK = "Write both files. Never touch b.txt."


@pytest.mark.parametrize(("backend", "tokens"), [("claude", 330_000), ("codex", 225_000)])
def test_an_agent_past_the_threshold_is_replaced_mid_turn(yard, model, backend, tokens):
    # Not in the first request: Claude widens its window for a session that starts large.
    first = {"write": "one.txt", "content": "1\n", "usage": {"cache_read": tokens}}
    second = {"write": "two.txt", "content": "2\n"}
    server = model(
        [
            *(READY, NOTE),
            rule(GO_ON, {"read": "a.txt"}, second, {"say": "Both are there."}),
            rule("^Write both", {"read": "a.txt"}, first, {"sleep": 60}),
        ]
    )
    run = yard.run(TASK, author=backend, checks=["cat one.txt two.txt"])
    assert run.status == "approved", run.detail
    assert git(yard.repo, "diff", "--name-only", "main", run.commit) == "one.txt\ntwo.txt"

    [row] = forkyard_json("handoffs", cwd=yard.repo)
    assert (row["reason"], row["total_tokens"]) == ("fill", tokens + 100)
    assert row["fill_percent"] >= 85 and row["from"] != row["to"]
    assert row["cycle"] == {"requests": 2, "turns": 1, "prompt_tokens": tokens + 200}
    assert row["successor"] == {"turns": 1, "reread_files": 1, "questions": 0, "corrections": 0}
    assert "Write both" in Path(row["transcript_path"]).read_text()
    # The successor has the brief, and nothing else of its predecessor's context.
    context = json.dumps(server.last_body)
    assert context.count(TASK) == 1 and "Half of it is done." in context
    assert "Write a handoff note" not in context

    # Two requests before the handoff, the note, the briefing, and three after it.
    rows = [
        each for each in Bench.of_run(yard, run).read(run_usage, run.id) if each.backend == backend
    ]
    assert {each.role: each.tokens.input for each in rows} == {"author": 500, "handoff": 200}
    [total] = [each for each in forkyard_json("usage") if each["key"] == backend]
    assert (total["input"], total["cache_read"]) == (700, tokens)


def test_claude_hands_to_codex_and_back(yard, model):
    steps = [{"write": "{{name}}.txt", "content": "x\n"}, {"say": "Wrote {{name}}."}]
    server = model([READY, NOTE, rule(r"^Write (?P<name>\w+)", *steps)])
    run = yard.run("Write one. Never touch b.txt.", author="claude")
    for backend, name in (("codex", "two"), ("claude", "three")):
        actions.hand_off(yard.ledger, run.id, backend)
        run = yard.reply(run, f"Write {name}")
        assert (run.status, run.author) == ("approved", backend), run.detail
    asked = [r for r in server.requests if r["tools"] and r["prompt"].startswith("Write t")]
    assert len({r["api"] for r in asked}) == 2
    handoffs = [row.event for row in Bench.of_run(yard, run).handoffs]
    assert [(s.reason, s.to_backend) for s in handoffs] == [
        ("switch", "codex"),
        ("switch", "claude"),
    ]
    context = json.dumps(server.last_body)
    assert "Never touch b.txt." in context and "Write two" in context
    assert git(yard.repo, "diff", "--name-only", "main", run.commit).split() == [
        *("one.txt", "three.txt", "two.txt")
    ]


@pytest.mark.parametrize("backend", ["claude", "codex"])
def test_an_agent_that_no_longer_knows_the_session_gets_a_fresh_one(
    ledger, project, model, backend
):
    model([READY, rule("^(?P<all>Next.*)", {"say": "Heard: {{all}}"})])
    bench = Bench(ledger, project, backend=backend)
    task = bench.send(TASK, "task")
    gone = "0199a213-81c0-7800-8aa1-bbab2a035a53"
    bench.append(events.Occupied(backend=backend), gone)
    bench.append(events.PromptsDelivered(prompts=[task]), gone)
    bench.append(events.TurnFinished(), gone)
    assert bench.turn("Next step").answer == "Heard: Next step"
    [row] = bench.handoffs
    assert row.event.reason == "lost" and TASK in row.event.brief


@pytest.mark.parametrize("overflows", [False, True])
def test_codex_that_compacts_or_overflows_is_replaced_late(ledger, project, model, overflows):
    edit_file(user_file(), {("handoff", "at_percent"): 100})
    overflow = {"http": 400, "code": "context_length_exceeded", "message": "Too long."}
    then = overflow if overflows else {"read": "b.txt", "usage": {"input": 250_000}}
    model([READY, NOTE, rule("^Work", {"read": "a.txt"}, then)])
    bench = Bench(ledger, project, backend="codex")
    assert bench.turn("Work", "task").failure is None
    [row] = bench.handoffs
    assert row.event.reason == "compaction" and row.event.fill_percent > 95


def test_a_subagents_tokens_are_no_part_of_the_fill(ledger, project, model):
    call = {"description": "Look", "prompt": "Look around", "subagent_type": "general-purpose"}
    parent = [{"tool": "Agent", "args": call | {"run_in_background": False}}, {"say": "Seen."}]
    model(
        [
            rule("^Delegate", *parent, usage={"input": 40_000}),
            rule("Look around", {"read": "a.txt"}, {"say": "A file."}, usage={"input": 360_000}),
        ]
    )
    bench = Bench(ledger, project, backend="claude")
    assert bench.turn("Delegate it", "task").answer == "Seen."
    assert any(call.subagent for call in bench.events(events.CallStarted))
    assert {each.tokens for each in bench.events(events.FillReported)} == {40_000}
    assert fill_percent(bench.seat.fill_tokens, 200_000) == 20 and not bench.handoffs
