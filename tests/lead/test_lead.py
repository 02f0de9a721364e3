import asyncio
import json
import subprocess
import threading

import pytest

from forkyard.api import lead_tools
from forkyard.lead import seat
from forkyard.lead.actions import ask_lead, hand_off_seat, serve_lead
from forkyard.mcp.connection import McpConnection
from forkyard.mcp.lead_tools import LeadTools
from forkyard.presence import asks
from forkyard.projects.opening import open_project
from forkyard.projects.settings import private_file
from forkyard.runs.records import list_runs
from forkyard.seats import events
from forkyard.seats.history import last_answer
from forkyard.seats.records import find_seat
from forkyard.settings.files import edit_file
from forkyard.system.errors import BadInputError, ForkyardError
from forkyard.system.processes import is_running
from tests.seats.bench import NOTE, READY, Bench
from tests.support.commands import FORKYARD, forkyard, forkyard_json, process_named, wait_for
from tests.support.repos import git, make_repo
from tests.support.scripted import python_backend, rule, scripted_backend

LAST_LINE = rule(r"(?P<line>[^\n]+)$", {"say": "Heard: {{line}}"})


@pytest.fixture
def calls(monkeypatch):
    """The workers that would have been started. The test is the worker instead."""
    calls = []
    monkeypatch.setattr("forkyard.system.supervision.lend_environment", calls.append)
    return calls


def lead_with(yard, *rules):
    yard.settings(lead={"backend": scripted_backend("guide", [READY, NOTE, *rules, LAST_LINE])})


def bench_of(yard):
    return Bench(yard.ledger, yard.project, "lead", "lead")


def has_lead(yard):
    with yard.ledger.read() as db:
        return find_seat(db, seat.lead_seat(yard.project))


def converse(yard, text):
    ask_lead(yard.ledger, yard.project, text)
    bench = bench_of(yard)
    serve_lead(yard.ledger, bench.id, idle_seconds=0.05)
    return bench.read(last_answer, bench.id)


def state_of(bench):
    return bench.read(seat.lead_state, bench.seat)


def test_the_worker_exits_when_idle_and_the_next_prompt_resumes_the_session(yard, calls):
    lead_with(yard)
    assert converse(yard, "one") == "Heard: one"
    bench = bench_of(yard)
    first = bench.seat.occupant
    assert (bench.seat.holder, state_of(bench)) == (None, "idle")
    assert converse(yard, "two") == "Heard: two"
    assert (bench.seat.occupant, len(calls)) == (first, 2)
    assert [p.text for p in bench.events(events.PromptQueued)] == [seat.INSTRUCTIONS, "one", "two"]


def test_the_lead_is_handed_off_with_its_instructions(yard, calls):
    lead_with(yard)
    converse(yard, "Never start two runs.")
    bench = bench_of(yard)
    hand_off_seat(yard.ledger, bench.id)
    assert state_of(bench) == "starting"
    assert converse(yard, "two") == "Heard: two"
    [row] = bench.handoffs
    assert seat.INSTRUCTIONS in row.event.brief and "Never start two runs." in row.event.brief


def test_a_message_that_failed_is_kept_for_the_next_try(yard, calls):
    lead_with(yard, rule("one$", {"http": 429, "times": 1}, {"say": "At last."}))
    converse(yard, "one")
    bench = bench_of(yard)
    assert state_of(bench) == "stalled"
    serve_lead(yard.ledger, bench.id, idle_seconds=0.05)
    assert bench.read(last_answer, bench.id) == "At last."


def test_a_lead_that_was_stopped_at_once_still_gets_its_instructions(yard, calls):
    lead_with(yard, rule("^You are the lead.*two$", {"say": "Instructed."}))
    ask_lead(yard.ledger, yard.project, "one")
    seat.stop_lead(yard.ledger, seat.lead_seat(yard.project))
    assert converse(yard, "two") == "Instructed."


def test_a_backend_that_cannot_be_held_to_reading_cannot_lead(yard, calls):
    yard.settings(lead={"backend": python_backend("plain", "print('Hi')")})
    with pytest.raises(BadInputError, match="cannot be held to reading"):
        ask_lead(yard.ledger, yard.project, "one")
    lead_with(yard)
    converse(yard, "one")
    with pytest.raises(BadInputError, match="cannot be held to reading"):
        hand_off_seat(yard.ledger, bench_of(yard).id, "plain")


@pytest.mark.parametrize(
    ("text", "files", "error"),
    [(" ", (), "empty"), ("x" * 2**21, (), "1 MB"), ("see", ("absent.png",), "not a file")],
    ids=["blank", "long", "attachment"],
)
def test_a_bad_message_is_refused_before_anything_starts(yard, calls, text, files, error):
    lead_with(yard)
    with pytest.raises(BadInputError, match=error):
        ask_lead(yard.ledger, yard.project, text, [yard.repo / name for name in files])
    assert not calls


def test_a_killed_worker_is_replaced_and_the_command_gets_its_answer(yard):
    lead_with(yard, rule("one$", {"sleep": 600}))
    options = {"cwd": yard.repo, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*FORKYARD, "lead", "one"], **options) as asking:
        wait_for(lambda: has_lead(yard))  # Or the bench would open the seat, with its own backend.
        bench = bench_of(yard)
        wait_for(lambda: bench.events(events.PromptsSent))
        lead_with(yard)
        [held] = bench.events(events.SeatHeld)
        (worker := process_named(held.holder)).kill()
        assert "Heard:" in asking.stdout.read()
    assert asking.returncode == 0 and not is_running(worker)
    done = forkyard("lead", "-", stdin="two", cwd=yard.repo)
    assert done.stdout == "Heard: two\n"
    said = [each["text"] for each in forkyard_json("lead", "-C", yard.repo)]
    assert list(filter(None, said)) == ["one", "Heard: one", "two", "Heard: two"]


@pytest.mark.parametrize("backend", ["claude", "codex"])
def test_a_real_lead_cannot_write_and_starts_a_run_only_after_a_yes(yard, model, calls, backend):
    def start(prompt):
        return {"mcp": "start_run", "server": "forkyard", "args": {"prompt": prompt}}

    writes = [{"write": "lead.txt", "content": "x"}, {"shell": "touch lead.txt"}]
    server = model(
        [rule("Do it$", *writes, start("Refused"), start("Change a"), {"say": "{{result}}"})]
    )
    yard.settings(lead={"backend": backend})

    def be_the_user():
        for prompt, decision in (("Refused", "deny"), ("Change a", "allow")):
            [ask] = wait_for(lambda: bench_of(yard).read(asks.open_asks), 200)
            asked.append((ask.detail == prompt, bench_of(yard).read(list_runs)))
            asks.answer(yard.ledger, ask.id, asks.Answer(decision))

    asked = []
    ask_lead(yard.ledger, yard.project, "Do it")
    bench, user = bench_of(yard), threading.Thread(target=be_the_user, daemon=True)
    user.start()
    serve_lead(yard.ledger, bench.id, idle_seconds=0.05)
    assert asked == [(True, []), (True, [])]
    [run] = bench.read(list_runs)
    assert f"Started the run {run.id}" in bench.read(last_answer, bench.id)
    assert "The user said no" in json.dumps(server.last_body)
    assert {run.id} in calls
    assert git(yard.repo, "status", "--porcelain") == ""


def test_the_tools_read_this_projects_runs(yard, tmp_path, monkeypatch):
    run = yard.run("Change a")
    tools = LeadTools(McpConnection("lead", yard.project.id))
    assert run.id in asyncio.run(tools.list_runs("change"))
    assert asyncio.run(tools.list_runs("other")) == "There are no such runs."
    report = asyncio.run(tools.read_run(run.name))
    assert (report["status"], report["author_said"]) == ("approved", "Done.")
    assert "+changed" in asyncio.run(tools.read_diff(run.name))
    monkeypatch.setattr(lead_tools, "DIFF_PAGE", 10)
    assert asyncio.run(tools.read_diff(run.name, 10)).endswith("offset 20.]")
    other = open_project(yard.ledger, make_repo(tmp_path / "other"))
    with pytest.raises(BadInputError, match="another project"):
        asyncio.run(LeadTools(McpConnection("lead", other.id)).read_run(run.id))


def test_a_lead_that_is_allowed_starts_runs_unasked_and_hears_of_a_refusal(yard, calls):
    lead_with(yard, rule("one$", {"read": "a.txt"}, {"sleep": 600}))
    edit_file(private_file(yard.project), {("lead", "may_start_runs"): True})
    ask_lead(yard.ledger, yard.project, "one")
    bench = bench_of(yard)
    worker = threading.Thread(target=serve_lead, args=(yard.ledger, bench.id, 0.05), daemon=True)
    worker.start()
    bench.started()
    tools = LeadTools(McpConnection(bench.seat.agent, yard.project.id))
    with pytest.raises(ForkyardError, match="nobody"):
        asyncio.run(tools.start_run("Change a", author="nobody"))
    assert "Started the run" in asyncio.run(tools.start_run("Change a"))
    seat.stop_lead(yard.ledger, bench.id)
    worker.join()
    with pytest.raises(ForkyardError, match="worker has stopped"):
        asyncio.run(tools.start_run("Change b"))
    assert len(bench.read(list_runs)) == 1
