"""Presence through the real pipeline: real workers, real agent programs and real clicks."""

from datetime import datetime

import pytest

from forkyard.presence.messages import send_message
from forkyard.presence.pausing import pause, unpause
from forkyard.presence.tick import tick
from forkyard.runs.actions import start_run
from forkyard.runs.records import get_run
from forkyard.runs.start.request import Request
from forkyard.seats.records import seats_of_run
from forkyard.ui.panels.agents.panel import AgentsPanel
from forkyard.ui.tray import Tray
from forkyard.worker.dispatch import holds
from tests.support.clicks import click, find, settle, texts, until
from tests.support.commands import wait_for
from tests.support.presence import agent_of, asked, recorded, state_of, states
from tests.support.runs import DONE
from tests.support.scripted import rule, scripted_backend
from tests.support.windows import context, says, show, window  # noqa: F401


@pytest.fixture
def panel(context, show):  # noqa: F811
    return show(AgentsPanel(context), 300, 700)


def start(ledger, project, author, prompt, permissions=None):
    request = Request(prompt, author=author, reviewer="me", permissions=permissions)
    return start_run(ledger, project, request)


def reread(ledger, run_id):
    with ledger.read() as db:
        return get_run(db, run_id)


def ended(ledger, run):
    return until(lambda: not (now := reread(ledger, run.id)).is_active and now)


def occupant(ledger, run):
    with ledger.read() as db:
        return seats_of_run(db, run.id)[0].occupant


def call(tool, **arguments):
    return {"mcp": tool, "server": "forkyard", "args": arguments}


ESCALATED = {"sandbox_permissions": "require_escalated", "justification": "It writes outside."}


@pytest.mark.parametrize("backend", ["claude", "codex"])
def test_a_real_agent_sets_its_status_and_is_blocked_until_a_click(
    model, ledger, project, panel, tmp_path, backend
):
    outside = tmp_path / "allowed.txt"
    command = f'python3 -c \'open("{outside}", "w")\''
    model(
        [
            rule(
                "Upgrade",
                call("status", state="testing", text="trying the upgrade", task="Upgrade"),
                {"shell": command, "args": ESCALATED if backend == "codex" else {}},
                call("ask", question="Which version?", options=["2.0", "2.1"]),
                {"say": "You chose {{result}}"},
            )
        ]
    )
    run = start(ledger, project, backend, "Upgrade the library", "ask")

    until(lambda: f"{backend} · wants to run" in texts(panel))
    assert "blocked" in texts(panel) and str(outside) in find(panel, "Request").toPlainText()
    assert agent_of(ledger, run.name).status.text == "trying the upgrade"
    assert not outside.exists()
    click(panel, "Allow")
    click(panel, "2.1")

    assert ended(ledger, run).status == "answered"
    assert outside.exists()
    assert "2.1" in recorded(ledger, "seat.turn_ended")[-1][1]["answer"]
    assert states(ledger, run.name) == ["idle", "busy", *["blocked", "busy"] * 2, "online"]


@pytest.mark.parametrize("backend", ["claude", "codex"])
def test_a_pause_interrupts_a_real_turn_which_goes_on_in_the_same_session(
    model, ledger, project, panel, backend
):
    server = model(
        [
            rule("^Tidy", call("ask", question="Which folder?"), {"say": "Never paused."}),
            rule("", {"say": "Went on."}),
        ]
    )
    run = start(ledger, project, backend, "Tidy up")
    until(lambda: asked(ledger))
    session = occupant(ledger, run)
    pause(ledger, run.name)
    until(lambda: "paused" in texts(panel) and not asked(ledger))
    until(lambda: recorded(ledger, "seat.notice", "seat.turn_ended"))
    assert reread(ledger, run.id).status == "running"
    click(panel, "Continue")
    assert ended(ledger, run).status == "answered"
    assert recorded(ledger, "seat.turn_ended")[-1][1]["answer"] == "Went on."
    assert occupant(ledger, run) == session
    assert [request["rule"] for request in server.requests if request["tools"]] == [0, 1]


def test_a_subagent_that_finishes_leaves_its_parent_busy_and_notifies_nobody(
    model,
    ledger,
    project,
    panel,
    context,  # noqa: F811
):
    helper = {"description": "Look", "prompt": "Look around", "subagent_type": "general-purpose"}
    model(
        [
            rule("Look around", {"say": "Looked."}),
            rule(
                "Delegate",
                {"tool": "Agent", "args": helper | {"run_in_background": False}},
                call("wait", seconds=600),
                {"say": "{{result}}"},
            ),
        ]
    )
    tray, notified = Tray(context, panel), []
    tray.icon.showMessage = lambda title, text, icon: notified.append(title)
    run = start(ledger, project, "claude", "Delegate the search")
    until(lambda: "waits for a message" in texts(panel))
    until(lambda: "Looked." in str(recorded(ledger, "seat.tool_finished")))
    settle(context)
    assert (states(ledger, run.name), notified) == (["idle", "busy"], [])

    send_message(ledger, run.name, "That will do")
    assert until(lambda: notified) == ["shop: Delegate the search"]
    assert "That will do" in recorded(ledger, "seat.turn_ended")[-1][1]["answer"]


def test_blocked_and_paused_runs_hold_up_no_other_and_a_killed_worker_leaves_nobody_stuck(yard):
    ledger = yard.ledger
    yard.settings(max_parallel=1)
    yard.author(
        rule("Ask", {"permission": "echo hello"}, DONE),
        rule("Dawdle", {"say": "Thinking."}, {"sleep": 600}),
    )
    blocked, paused = yard.start("Ask first"), yard.start("Dawdle")
    wait_for(lambda: recorded(ledger, "seat.said"))
    pause(ledger, paused.name)
    # A pause that is lifted before the worker's next poll interrupts nothing.
    [(_, turn)] = wait_for(lambda: recorded(ledger, "seat.turn_ended"))
    assert turn["stop"] == "paused"
    assert yard.run("Go by").status == "answered"
    assert [state_of(ledger, run.name) for run in (blocked, paused)] == ["blocked", "paused"]
    unpause(ledger, paused.name)
    assert yard.ended(paused).status == "answered"

    pause(ledger, None)  # Or another worker would go on with it.
    yard.kill_worker(blocked)
    tick(ledger)
    assert (state_of(ledger, blocked.name), asked(ledger)) in [
        ("online", []),
        ("idle", []),
        ("paused", []),
    ]
    assert agent_of(ledger, blocked.name).status is None


def test_a_rate_limited_run_shows_its_reset_time_and_holds_only_its_own_backend(
    yard,
    window,  # noqa: F811
):
    yard.author(rule("", {"http": 429, "retry_after": 7200}))
    limited = yard.until(yard.start("Limited"), lambda run: run.status == "waiting")
    assert 7100 < limited.resume_at - limited.updated_at <= 7200
    behind = yard.start("Behind it")
    assert yard.run("Elsewhere", author=scripted_backend("other")).status == "answered"
    assert holds(yard.ledger) == dict.fromkeys([limited.id, behind.id], "writer is rate limited")
    window.parts.context.open_run(limited.id)
    says(window, f"{datetime.fromtimestamp(limited.resume_at):%H:%M}")
