import psutil
import pytest

from forkyard.backends.events import FailureKind
from forkyard.presence import asks, pausing
from forkyard.projects.settings import private_file
from forkyard.seats import events
from forkyard.seats.handoffs import brief
from forkyard.seats.handoffs.events import HandoffFailed, HandoffRequested
from forkyard.seats.handoffs.request import request_handoff
from forkyard.seats.handoffs.threshold import fill_percent, is_full
from forkyard.settings.files import edit_file
from forkyard.settings.toml_text import user_file
from forkyard.system.errors import BadInputError, ForkyardError
from forkyard.system.processes import is_running
from forkyard.usage.totals import run_usage
from tests.seats.bench import ECHO, FULL, GO_ON, HOLD, NOTE, READY, Bench, bot
from tests.support.commands import wait_for
from tests.support.scripted import python_backend, rule, scripted_backend

WENT_ON = rule(GO_ON, {"say": "Went on."})
FILLS = rule("^fill", {"say": "Filled."}, usage=FULL)


def said(bench):
    return [each.text for each in bench.events(events.AgentSaid)]


@pytest.mark.parametrize(
    ("tokens", "window", "starting", "full"),
    [
        (169_999, 200_000, None, False),
        (170_000, 200_000, None, True),
        (10**9, None, None, False),
        (None, 200_000, None, False),
        (180_000, 200_000, 175_000, False),
        (195_000, 200_000, 175_000, True),
    ],
)
def test_a_session_is_full_at_the_threshold(tokens, window, starting, full):
    assert is_full(tokens, window, 85, starting) == full


def test_180_000_of_a_million_is_18_percent_and_no_handoff(bench):
    bot(FILLS, window=1_000_000)
    bench.turn("fill", "task")
    assert fill_percent(bench.seat.fill_tokens, bench.seat.fill_window) == 18
    assert not bench.handoffs


def test_an_unknown_window_fires_nothing(bench):
    bot(FILLS, window=None)
    bench.turn("fill", "task")
    assert (bench.seat.fill_tokens, bench.seat.fill_window, bench.handoffs) == (180_000, None, [])


def test_a_full_session_is_replaced_at_the_end_of_its_turn(bench):
    usage = {"input": 1_000, "cache_read": 170_000, "cache_write": 1_000}
    bot(rule("^fill", {"say": "Filled."}, usage=usage), ECHO)
    assert bench.turn("fill", "task").answer == "Filled."
    [row] = bench.handoffs
    event = row.event
    assert (event.reason, event.fill_percent, event.at_percent) == ("fill", 86, 85)
    assert (event.total_tokens, event.max_tokens) == (172_000, 200_000)
    assert event.from_session != event.to_session == bench.seat.occupant
    assert bench.seat.fill_tokens == 100
    assert bench.turn("next").answer == "next"


def test_a_full_session_is_replaced_mid_turn_at_the_next_tool_boundary(bench, repo):
    steps = [{"shell": "sleep 0.3; touch whole", "usage": FULL}, HOLD, {"shell": "touch never"}]
    bot(rule("^work", {"read": "a.txt"}, *steps), WENT_ON)
    assert bench.turn("work", "task").answer == "Went on."
    assert (repo / "whole").exists() and not (repo / "never").exists()
    [row] = bench.handoffs
    assert (row.event.reason, row.event.read_paths) == ("fill", ["a.txt"])
    for part in ("work", "## Branch\n\nmain", "- a.txt", "touch whole", "Half of it is done."):
        assert part in row.event.brief


def test_the_threshold_is_set_for_each_backend(bench):
    bot(rule("", {"say": "Hm."}, usage={"input": 100_000}))
    edit_file(user_file(), {("handoff", "backends", "other"): 50})
    bench.turn("one", "task")
    assert not bench.handoffs
    edit_file(user_file(), {("handoff", "backends", "bot"): 50})
    bench.turn("two")
    assert bench.handoffs[0].event.at_percent == 50


def test_a_run_takes_the_threshold_of_its_project(yard):
    yard.author(READY, NOTE, rule("", {"say": "Hm."}, usage={"input": 100_000}))
    edit_file(private_file(yard.project), {("handoff", "at_percent"): 40})
    [row] = Bench.of_run(yard, yard.run()).handoffs
    assert row.event.at_percent == 40


def test_a_successor_that_starts_full_does_not_loop(bench):
    calls = [{"read": "a.txt"}, {"read": "b.txt"}, {"say": "Done."}]
    bot(rule("", *calls), usage=FULL)
    assert bench.turn("work", "task").answer == "Done."
    bench.turn("more")
    assert len(bench.handoffs) == 1


def test_a_successor_that_only_repeats_itself_is_left_to_finish(bench):
    bot(rule("", {"read": "a.txt"}, {"sleep": 0.3}, {"say": "Done."}, usage=FULL))
    assert bench.turn("work", "task").answer == "Done."
    assert len(bench.handoffs) <= 2


def test_a_compaction_hands_off_and_keeps_the_fill_that_led_to_it(bench):
    steps = [{"read": "a.txt", "usage": {"input": 150_000}}, {"compact": True}, {"say": "Done."}]
    bot(rule("^work", *steps))
    assert bench.turn("work", "task").answer == "Done."
    [row] = bench.handoffs
    assert (row.event.reason, row.event.fill_percent) == ("compaction", 75)


@pytest.mark.parametrize(
    ("message", "reason"), [("Prompt is too long", "compaction"), ("Session not found", "lost")]
)
def test_an_overflow_or_a_lost_session_gets_one_fresh_session_with_a_brief(bench, message, reason):
    bot(rule("^(?P<all>two)", {"http": 400, "message": message, "times": 1}, {"say": "{{all}}"}))
    bench.turn("the task", "task")
    assert bench.turn("two").answer == "two"
    [row] = bench.handoffs
    assert row.event.reason == reason
    assert "the task" in row.event.brief and "It left no note." in row.event.brief


def test_a_prompt_that_overflows_every_session_fails_after_one_handoff(bench):
    bot(rule("^two", {"http": 400, "message": "Prompt is too long"}))
    bench.turn("the task", "task")
    assert bench.turn("two").failure.kind == FailureKind.OVERFLOW
    assert len(bench.handoffs) == 1 and bench.pending


def test_hand_off_now_waits_for_the_running_tool(bench, repo):
    bot(rule("^work", {"shell": f"{HOLD['shell']}; touch whole"}, {"sleep": 600}), WENT_ON)

    def ask():
        bench.started()
        request_handoff(bench.ledger, bench.id)
        (repo / "go").touch()

    assert bench.turn("work", "task", meanwhile=ask).answer == "Went on."
    assert (repo / "whole").exists()
    assert [row.event.reason for row in bench.handoffs] == ["manual"]


def test_a_switch_after_a_rate_limit_asks_for_no_note_and_goes_on(bench):
    bot(rule("^work", {"read": "a.txt"}, {"http": 429}))
    bot(WENT_ON, name="other")
    assert bench.turn("work", "task").failure.kind == FailureKind.RATE_LIMITED
    assert bench.hand_off("other").answer == "Went on."
    [row] = bench.handoffs
    assert (row.event.reason, row.event.from_backend, bench.seat.backend) == (
        "switch",
        "bot",
        "other",
    )
    assert "It left no note." in row.event.brief


def test_a_switch_before_any_session_is_no_handoff(bench):
    bot(rule("", {"http": 429}))
    bot(ECHO, name="other")
    bench.turn("the task", "task")
    assert bench.hand_off("other").answer == "the task"
    assert not bench.handoffs


def test_a_backend_with_no_memory_can_take_over(bench):
    bot()
    python_backend("plain", "import sys; print(sys.stdin.read())")
    bench.turn("the task", "task")
    answer = bench.hand_off("plain", text="next").answer
    assert "the task" in answer and answer.strip().endswith("next")


def test_what_cannot_be_handed_off_is_refused(bench, ledger, project):
    bot()
    with pytest.raises(ForkyardError, match="no session yet"):
        request_handoff(ledger, bench.id)
    with pytest.raises(BadInputError, match="nobody"):
        request_handoff(ledger, bench.id, to_backend="nobody")
    with pytest.raises(BadInputError, match="review"):
        request_handoff(ledger, Bench(ledger, project, "r1/reviewer", "reviewer").id)
    assert not bench.events(HandoffRequested)


def test_the_task_and_a_constraint_arrive_verbatim_after_five_handoffs(bench, repo):
    task = "fill in ## the gaps\r\n\t“é” {{x}} <b>界</b>  \n" + "A long task. " * 5_000
    constraint = "Never touch `b.txt`,\n  whatever   happens."
    heard = rule("^(?P<all>.+)Reply with the one word", {"write": "heard", "content": "{{all}}"})
    scripted_backend("bot", [heard, NOTE, FILLS])
    bench.send(task, "task")
    bench.turn(constraint)
    for number in range(4):
        bench.turn(f"fill {number}")
    assert len({row.event.to_session for row in bench.handoffs}) == 5
    last = (repo / "heard").read_bytes().decode()
    assert last.count(task) == last.count(constraint) == 1
    assert last.index("fill 0") < last.index("fill 3")


def test_prompts_that_come_during_the_handoff_reach_the_successor_once_and_in_order(bench, repo):
    scripted_backend("bot", [READY, rule("Write a handoff note", HOLD), FILLS, ECHO])

    def write():
        bench.started()
        bench.send("first")
        bench.send("second")
        (repo / "go").touch()

    bench.turn("fill", "task", meanwhile=write)
    assert said(bench) == ["Filled.", "first\n\nsecond"]
    assert "first" not in bench.handoffs[0].event.brief


@pytest.mark.parametrize("fault", [{"http": 401}, None])
def test_the_occupant_keeps_the_seat_and_the_prompts_if_the_successor_cannot_start(bench, fault):
    bot(ECHO)
    if fault:
        scripted_backend("other", [rule("", fault)])
    else:
        edit_file(user_file(), {("backends", "other"): {"kind": "claude", "command": ["/absent"]}})
    bench.turn("the task", "task")
    first = bench.seat.occupant
    assert bench.hand_off("other", text="held").answer == "held"
    assert (bench.seat.occupant, bench.seat.backend, bench.handoffs) == (first, "bot", [])
    assert len(bench.events(HandoffFailed)) == 1


def test_a_missing_note_is_stated_and_stops_nothing(bench):
    scripted_backend("bot", [READY, rule("Write a handoff note", {"http": 500}), FILLS])
    assert bench.turn("fill", "task").failure is None
    assert bench.handoffs[0].event.brief.endswith("It left no note.")


def test_a_switch_asked_for_during_a_handoff_is_not_forgotten(bench, repo):
    scripted_backend("bot", [READY, rule("Write a handoff note", HOLD), FILLS])
    bot(name="other")

    def switch():
        bench.started()
        request_handoff(bench.ledger, bench.id, to_backend="other")
        (repo / "go").touch()

    bench.turn("fill", "task", meanwhile=switch)
    assert bench.seat.backend == "other"


def test_a_switch_asked_for_while_the_successor_starts_is_not_forgotten(bench, repo, monkeypatch):
    bot(FILLS)
    bot(name="other")
    write_brief = brief.write_brief

    def switch_then_write(*arguments):
        if not bench.handoffs:
            request_handoff(bench.ledger, bench.id, to_backend="other")
        return write_brief(*arguments)

    monkeypatch.setattr("forkyard.seats.turns.sessions.write_brief", switch_then_write)
    bench.turn("fill", "task")
    assert bench.seat.backend == "other"


def test_hand_off_now_keeps_a_switch_that_is_due_and_naming_the_backend_takes_it_back(bench):
    bot()
    bot(name="other")
    bench.turn("the task", "task")
    request_handoff(bench.ledger, bench.id, to_backend="other")
    bench.hand_off()
    request_handoff(bench.ledger, bench.id, to_backend="bot")
    bench.hand_off("other")
    found = [(row.event.reason, row.event.to_backend) for row in bench.handoffs]
    assert found == [("switch", "other"), ("manual", "other")]


def test_each_request_of_a_handoff_is_counted_once_under_its_role(bench):
    bot(rule("^work", {"read": "a.txt", "usage": FULL}, {"sleep": 600}), WENT_ON)
    bench.turn("work", "task")
    usage = {row.role: row.tokens.input for row in bench.read(run_usage, "r1")}
    assert usage == {"author": 180_100, "handoff": 200}


def test_the_users_answer_to_a_question_reaches_the_successor(bench):
    bot()
    bench.turn("the task", "task")
    ask = asks.ask(bench.ledger, bench.agent, asks.Ask("question", detail="Which database?"))
    asks.answer(bench.ledger, ask, asks.Answer("text", "SQLite"))
    bench.hand_off()
    assert '"Which database?"\nMy answer: SQLite' in bench.handoffs[0].event.brief


def test_a_brief_says_what_it_shortened():
    requests = ["Hello there. You must use tabs.", "x" * brief.REQUESTS_BUDGET]
    paths, commands = [f"f{n}" for n in range(150)], [f"c{n}" for n in range(30)]
    facts = brief.Facts("task", requests, "", {}, paths, commands, "", "/logs/one.jsonl")
    text = brief.write_brief(facts, "word " * 500)
    assert "- You must use tabs." in text and "Hello there" not in text
    for said_so in ("first 1 request", "last 100 of 150", "last 20 of 30", "to 400 words"):
        assert said_so in text
    assert text.count("word ") == 399 and "/logs/one.jsonl" in text


def test_a_runs_brief_has_its_branch_its_changes_and_its_checks(yard):
    repair = rule(
        "failed the project", {"write": "c.txt", "content": "c", "usage": FULL}, {"sleep": 600}
    )
    yard.author(READY, NOTE, WENT_ON, repair, rule("", {"write": "a.txt", "content": "x"}))
    run = yard.run(checks=["test -e c.txt"])
    assert run.status == "approved"
    [row] = Bench.of_run(yard, run).handoffs
    sections = dict(part.split("\n\n", 1) for part in row.event.brief.split("\n\n## ")[1:])
    assert sections["Files changed"] == "a.txt, c.txt"
    assert "from main" in sections["Branch"]
    assert "test -e c.txt: " in sections["Last check results"]
    assert "test -e c.txt" in sections["Feedback that was being worked on"]


def test_a_pause_during_the_note_puts_the_handoff_off(bench, repo):
    hold = {"shell": f"echo $$ > pid; {HOLD['shell']}"}
    scripted_backend("bot", [READY, rule("Write a handoff note", hold, {"say": "Noted."}), FILLS])

    def pause():
        pid = repo / "pid"
        command = psutil.Process(int(wait_for(lambda: pid.exists() and pid.read_text())))
        pausing.pause(bench.ledger, bench.agent)
        wait_for(lambda: not is_running(command))
        assert not bench.handoffs
        (repo / "go").touch()
        pausing.unpause(bench.ledger, bench.agent)

    bench.turn("fill", "task", meanwhile=pause)
    assert bench.handoffs[0].event.brief.endswith("Noted.")
