import asyncio
import sqlite3
from pathlib import Path

import psutil
import pytest

from forkyard.backends.events import FailureKind, Said, ToolFinished
from forkyard.catalog import rebuild_tables
from forkyard.ledger.queries import read_events
from forkyard.presence import asks, pausing
from forkyard.presence.queries import get_agent
from forkyard.seats import events, output
from forkyard.seats.conversation.progress import Progress
from forkyard.seats.history import past, recap
from forkyard.seats.prompts import discard_pending
from forkyard.seats.turns.turn import TimeLimit
from forkyard.system.processes import is_running
from forkyard.usage.budgets import BudgetStop
from forkyard.usage.totals import run_usage
from tests.seats.bench import ECHO, GO_ON, HOLD, Bench
from tests.support.commands import wait_for
from tests.support.scripted import python_backend, rule, scripted_backend


def answer_next(bench, decision, text=""):
    [ask] = wait_for(lambda: bench.read(asks.open_asks))
    assert bench.read(get_agent, bench.agent).state == "blocked"
    asks.answer(bench.ledger, ask.id, asks.Answer(decision, text))


def test_a_turn_records_the_work_and_its_usage(bench, repo):
    steps = [{"say": "Reading."}, {"read": "a.txt"}, {"write": "c.txt", "content": "c"}]
    scripted_backend("bot", [rule("Add c", *steps, {"say": "Added."})])
    result = bench.turn("Add c", "task")
    assert (result.answer, result.failure, bench.pending) == ("Added.", None, False)
    assert (repo / "c.txt").read_text() == "c"
    [usage] = bench.read(run_usage, "r1")
    assert (usage.as_json()["input"], usage.as_json()["output"]) == (300, 30)
    progress = Progress()
    stored = bench.read(read_events, subjects=[bench.id])
    lines = [line for each in stored for line in progress.lines(each)]
    assert lines == ["Reading.", "› Read a.txt", "› Edit c.txt", "Added."]


def test_a_later_turn_resumes_the_same_session_with_prompts_in_order(bench):
    scripted_backend("bot", [ECHO])
    bench.turn("one", "task")
    first = bench.seat.occupant
    bench.send("two")
    assert bench.turn("three").answer == "two\n\nthree"
    assert bench.seat.occupant == first


def test_a_stream_loses_nothing(bench):
    scripted_backend("bot", [rule("go", {"stream": 500, "per_second": 2000})])
    bench.turn("go")
    pieces = bench.events(events.AgentSaid)
    assert "".join(piece.text for piece in pieces) == "".join(f"line {n + 1}\n" for n in range(500))


def test_long_output_is_whole_in_a_log_and_only_its_head_in_the_event():
    turn = output.TurnOutput("r1/author")
    pieces = [turn.said(Said("m", f"{n}" * 20_000)) for n in range(5)]
    stored = [piece for piece in pieces if piece]
    assert sum(len(piece.text) for piece in stored) == output.MESSAGE_HEAD
    assert Path(stored[-1].log).read_text() == "".join(f"{n}" * 20_000 for n in range(5))
    finished = turn.finished(ToolFinished("c", "界" * 30_000))
    assert len(finished.output) == output.OUTPUT_HEAD
    assert Path(finished.log).read_text(encoding="utf-8") == "界" * 30_000


def test_a_flood_of_small_messages_goes_to_one_log():
    turn = output.TurnOutput("r1/author")
    stored = [said for n in range(10_000) if (said := turn.said(Said(str(n), "x" * 1000)))]
    assert len(stored) < 4_000
    kept = sum(len(said.text) for said in stored if said.message != stored[-1].message)
    assert kept + Path(stored[-1].log).stat().st_size == 10_000_000


def test_a_message_steers_a_running_turn_and_arrives_once(bench, repo):
    scripted_backend("bot", [rule("^start", HOLD, {"say": "first"}), ECHO])

    def steer():
        bench.started()
        seq = bench.send("use tabs")
        wait_for(lambda: any(seq in e.prompts for e in bench.events(events.PromptsSent)))
        (repo / "go").touch()

    assert bench.turn("start", meanwhile=steer).answer == "use tabs"
    assert [said.text for said in bench.events(events.AgentSaid)].count("use tabs") == 1
    assert not bench.pending


def test_a_backend_with_no_memory_gets_the_task_again_with_a_message_that_waited(bench, repo):
    source = (
        "import os, sys, time\nprint(sys.stdin.read(), flush=True)\n"
        "while not os.path.exists('go'): time.sleep(0.02)"
    )
    python_backend("bot", source)

    def write():
        wait_for(lambda: bench.events(events.AgentSaid))
        bench.send("and this")
        (repo / "go").touch()

    answer = bench.turn("the task", "task", meanwhile=write).answer
    assert answer.count("the task") == 2  # As the task, and in its own last answer.
    assert answer.strip().endswith("and this")
    assert not bench.handoffs


@pytest.mark.parametrize(("decision", "ran"), [("allow", True), ("deny", False)])
def test_a_permission_request_blocks_until_it_is_answered(bench, repo, decision, ran):
    scripted_backend("bot", [rule("go", {"permission": "touch ran"})])
    bench.turn("go", meanwhile=lambda: answer_next(bench, decision))
    assert (repo / "ran").exists() == ran


def test_a_saved_rule_answers_by_itself(bench, repo):
    scripted_backend("bot", [rule("go", {"permission": "echo x >> ran"})])
    bench.turn("go", meanwhile=lambda: answer_next(bench, "always"))
    bench.turn("go")
    assert (repo / "ran").read_text() == "x\nx\n"


def test_a_question_is_answered_in_place_by_a_message_or_not_at_all_in_auto(bench):
    steps = [{"ask": "Which?", "options": ["A", "B"]}, {"say": "{{result}}"}]
    scripted_backend("bot", [rule("go", *steps)])
    assert "B" in bench.turn("go", meanwhile=lambda: answer_next(bench, "text", "B")).answer

    def write():
        wait_for(lambda: bench.read(asks.open_asks))
        bench.send("Neither")

    assert "Neither" in bench.turn("go", meanwhile=write).answer
    assert "own judgement" in bench.turn("go", permissions="auto").answer
    assert not bench.read(asks.open_asks)


def test_a_paused_turn_goes_on_in_the_same_session(bench):
    scripted_backend("bot", [rule("^start", HOLD), rule(GO_ON, {"say": "Went on."})])

    def pause():
        bench.started()
        wait_for(lambda: bench.read(get_agent, bench.agent).state == "busy")
        pausing.pause(bench.ledger, bench.agent)
        [turn] = wait_for(lambda: bench.events(events.TurnFinished))
        assert turn.stop == "paused"
        pausing.unpause(bench.ledger, bench.agent)

    assert bench.turn("start", meanwhile=pause).answer == "Went on."
    with bench.ledger.read() as db:
        assert len({e.session for e, _ in past(db, bench.id, events.TurnFinished)}) == 1
    assert bench.read(get_agent, bench.agent).state != "busy"


def test_a_turn_past_its_limit_is_stopped_and_stays_pending(bench):
    scripted_backend("bot", [rule("go", HOLD)])
    assert bench.turn("go", timeout=0.3).timed_out
    assert bench.pending


def test_the_time_limit_leaves_out_blocked_and_asleep_time():
    times = iter([0, 2, 5, 3605, 3606])
    limit = TimeLimit(4, lambda: next(times))
    for working in (False, True, False, True, True):
        limit.step(working=working)
    assert (limit.used, limit.reached) == (3, False)


def test_a_turn_stops_once_it_is_over_budget(bench):
    scripted_backend("bot", [rule("go", HOLD)])
    stop = BudgetStop("Spent.")
    turn = bench.turn("go", budget=lambda _: stop if bench.read(run_usage, "r1") else None)
    assert turn.budget_stop == stop


def test_discarding_the_prompts_stops_the_turn(bench):
    scripted_backend("bot", [rule("go", HOLD)])

    def stop():
        bench.started()
        with bench.ledger.write() as tx:
            discard_pending(tx, bench.id)

    bench.turn("go", meanwhile=stop)
    assert bench.events(events.TurnFinished)[-1].stop == "stopped"


def test_a_prompt_that_no_model_read_is_sent_again_as_it_was(bench):
    scripted_backend("bot", [rule("(?P<all>.+)", {"http": 429, "times": 1}, {"say": "{{all}}"})])
    assert bench.turn("the task", "task").failure.kind == FailureKind.RATE_LIMITED
    assert bench.pending
    assert bench.turn().answer == "the task"


def test_a_fresh_driver_never_resumes_and_repeats_a_cut_off_prompt(ledger, project):
    bench = Bench(ledger, project, "r1/reviewer", "reviewer")
    steps = [{"read": "a.txt"}, {"http": 429, "times": 1}, {"say": "{{all}}"}]
    scripted_backend("bot", [rule("(?P<all>.+)", *steps, usage={"input": 199_000})])
    assert bench.turn("review this", "system", fresh=True, read_only=True).failure
    first = bench.seat.occupant
    assert bench.turn(fresh=True, read_only=True).answer == "review this"
    assert bench.seat.occupant != first
    assert not bench.handoffs


def test_cancel_ends_the_agent_while_the_database_is_locked(bench, repo):
    scripted_backend("bot", [rule("go", {"shell": "echo $$ > pid; exec sleep 600"})])
    bench.send("go")

    async def drive():
        async with bench.driver() as driver:
            await driver.take_turn(role="author", timeout=200)

    async def cancel():
        task = asyncio.create_task(drive())
        pid = repo / "pid"
        await asyncio.to_thread(wait_for, lambda: pid.exists() and pid.read_text())
        command = psutil.Process(int(pid.read_text()))
        other = sqlite3.connect(bench.ledger.path, timeout=60, isolation_level=None)
        other.execute("BEGIN IMMEDIATE")
        task.cancel()
        await asyncio.to_thread(wait_for, lambda: not is_running(command), 40)
        other.close()
        await asyncio.wait([task])

    asyncio.run(cancel())
    assert bench.events(events.CallStarted)
    assert bench.pending


def test_a_recap_stops_at_its_turn_and_tables_can_be_rebuilt(bench):
    scripted_backend("bot", [rule("(?P<all>.+)", {"say": "Hm."}, {"say": "Did {{all}}"})])
    bench.turn("one", "task")
    bench.turn("fix the check", "gate")
    seq = bench.ledger.last_seq()
    bench.turn("later")
    assert bench.read(recap, bench.id, seq) == (
        "## User\n\none\n\n## Agent\n\nDid one\n\n## Agent\n\nDid fix the check"
    )
    seat = bench.seat
    assert rebuild_tables(bench.ledger).skipped == 0
    assert bench.seat == seat
