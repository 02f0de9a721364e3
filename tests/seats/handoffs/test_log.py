"""Each rule of the log of handoffs, and of the numbers in it."""

import dataclasses
import logging

import pytest
from sqlalchemy import text

from forkyard.catalog import rebuild_tables
from forkyard.projects.opening import open_project
from forkyard.projects.settings import project_settings
from forkyard.seats import events
from forkyard.seats.handoffs import fill_history
from forkyard.seats.handoffs.events import Cycle, Successor, SuccessorMeasured
from forkyard.seats.handoffs.log import handoff_to, list_handoffs
from forkyard.seats.handoffs.metrics import is_correction, measure_occupant
from forkyard.seats.handoffs.tuning import apply_suggestion, mark_of, project_suggestions
from forkyard.seats.records import seat_id
from tests.seats.bench import ECHO, FULL, Bench, bot, handed_off
from tests.support.repos import git, make_repo
from tests.support.scripted import python_backend, rule


def test_a_seat_is_org_project_and_label(ledger, project, tmp_path):
    twin, owned = make_repo(tmp_path / "twin" / "shop"), make_repo(tmp_path / "owned" / "shop")
    git(owned, "remote", "add", "origin", "git@example.com:acme/shop.git")
    ids = [seat_id(open_project(ledger, each), "lead") for each in (project.path, twin, owned)]
    assert [each.split("/")[::2] for each in ids] == [["local", "lead"]] * 2 + [["acme", "lead"]]
    assert len(set(ids)) == 3


def test_a_row_has_the_predecessors_cycle_and_read_paths(bench):
    usage = {"input": 10, "cache_read": 200, "cache_write": 30}
    bot(rule("", {"read": "a.txt"}, {"shell": "cat b.txt"}, {"read": "a.txt"}, usage=usage))
    bench.turn("one", "task")
    bench.turn("two")
    bench.hand_off()
    row = bench.handoffs[0].as_json()
    assert row["cycle"] == {"requests": 8, "turns": 2, "prompt_tokens": 8 * 240}
    assert row["read_paths"] == ["a.txt", "b.txt"]
    keys = "seat from to reason fill_percent total_tokens max_tokens at_percent brief at"
    assert all(row[key] is not None for key in keys.split()) and "transcript_path" in row


def test_two_handoffs_at_one_instant_are_two_rows(bench):
    with bench.ledger.write() as tx:
        tx.append(handed_off("a", "b"), bench.id)
        tx.append(handed_off("b", "c"), bench.id)
    first, second = bench.handoffs
    assert first.at == second.at
    assert (first.event.to_session, second.event.to_session) == ("b", "c")


def test_look_up_is_by_seat_and_occupant_never_by_recency(bench, ledger, project):
    other = Bench(ledger, project, "r2/author")
    bench.append(handed_off("a", "b", brief="mine"))
    bench.append(handed_off("b", "c"))
    other.append(handed_off("a", "b", brief="theirs"))
    assert bench.read(handoff_to, bench.id, "b").event.brief == "mine"
    assert bench.read(handoff_to, other.id, "c") is None
    assert bench.read(handoff_to, bench.id, "a") is bench.read(handoff_to, bench.id, None) is None
    assert [row.event.brief for row in other.handoffs] == ["theirs"]


def test_a_measurement_lands_on_its_row_alone_and_survives_a_rebuild(bench, ledger, project):
    other = Bench(ledger, project, "r2/author")
    for seat, sessions in ((bench, "ab"), (bench, "bc"), (other, "ab")):
        seat.append(handed_off(*sessions))
    measured = Successor(turns=1, reread_files=2, questions=3, corrections=4)
    bench.append(SuccessorMeasured(successor=measured), "b")
    before = bench.handoffs + other.handoffs
    assert [row.successor for row in before] == [measured, None, None]
    assert before[1].as_json()["successor"] is None
    rebuild_tables(ledger)
    assert bench.handoffs + other.handoffs == before


@pytest.mark.parametrize("briefs", [True, False])
@pytest.mark.parametrize(
    "damage",
    ["event = '{'", "event = '{}'", "event = cast(x'ff' as text)", "successor = '[]'", "at = 'x'"],
)
def test_a_row_that_does_not_decode_is_skipped_with_a_warning(bench, caplog, damage, briefs):
    for sessions in ("ab", "bc", "cd"):
        bench.append(handed_off(*sessions))
    with bench.ledger.write() as tx:
        tx.db.execute(text(f"update handoffs set {damage} where to_session = 'c'"))
    with caplog.at_level(logging.WARNING):
        rows = bench.read(list_handoffs, briefs=briefs)
    assert [row.event.to_session for row in rows] == ["d", "b"]
    assert "cannot be decoded" in caplog.text


def test_a_successor_is_unknown_until_its_tenth_prompt(ledger, project):
    lead = Bench(ledger, project, "lead", "lead")
    bot(ECHO)
    lead.turn("the task", "task")
    lead.hand_off()
    for prompt in ("I said tabs", "Which one?", "That's wrong", *["go on"] * 6):
        lead.turn(prompt)
    assert lead.handoffs[0].successor is None
    lead.turn("tenth")
    measured = Successor(turns=10, reread_files=0, questions=1, corrections=2)
    assert lead.handoffs[0].successor == measured
    lead.turn("You missed this?")
    assert lead.handoffs[0].successor == measured


def test_a_successor_is_measured_when_its_work_ends(bench):
    again = [{"read": "a.txt"}, {"shell": "cat a.txt"}, {"shell": "head -n 1 ./b.txt"}]
    bot(
        rule("^fill", {"read": "a.txt"}, {"read": "b.txt"}, {"say": "Full.", "usage": FULL}),
        rule("^again", *again, {"read": ".git/HEAD"}, {"ask": "Which?"}),
    )
    bench.turn("fill", "task")
    bench.turn("again", permissions="auto")
    assert bench.handoffs[0].successor.reread_files == 2
    assert bench.handoffs[0].successor.turns == 1


def test_rereads_are_the_parents_first_thirty_calls(bench):
    bench.append(handed_off("a", "b", read_paths=["f0", "f29", "f30", "sub"]))

    def read(path, **more):
        call = {"call": path, "name": "Read", "tool_kind": "read", "summary": path}
        bench.append(events.CallStarted(**call, reads=(path,), **more), "b")

    read("sub", subagent=True)
    for number in range(31):
        read(f"f{number}")
    bench.append(events.AgentAsked(question="Which?"), "b")
    bench.append(events.TurnFinished(), "b")
    measure_occupant(bench.ledger, bench.id, work_ended=True)
    assert bench.handoffs[0].successor == Successor(
        turns=1, reread_files=2, questions=1, corrections=0
    )


def test_a_successor_that_never_worked_gets_no_mark(bench):
    bot(rule("", {"say": "Full."}, usage=FULL))
    bench.turn("fill", "task")
    assert mark_of(bench.handoffs[0]) is None


def test_corrections_are_told_from_other_prompts():
    assert all(map(is_correction, ("I said no", "you missed one", "That’s wrong.", "YOU FORGOT")))
    assert not any(map(is_correction, ("Hi said the cat", "What is wrong?", "Add a test")))


def test_a_handoff_is_marked_premature_late_or_fine(bench):
    bench.measured(reread=5)
    bench.measured(reread=4)
    bench.measured(reason="compaction")
    bench.append(handed_off("x", "y"))
    assert [mark_of(row) for row in bench.handoffs] == ["premature", "fine", "late", None]


@pytest.mark.parametrize(
    ("handoffs", "value"),
    [
        ([{"reread": 9}] * 4, None),
        ([{"reread": 9}] * 4 + [{"reason": "manual"}, {"at_percent": 70}], None),
        ([{}] * 5, 85),
        ([{"reason": "compaction", "fill_percent": 3.0}] * 5, 65),
        ([{"reread": 9}] * 3 + [{}] * 2, 90),
        ([{"reason": "compaction", "fill_percent": 78.0}] * 2 + [{"reread": 9}] * 3, 73),
    ],
)
def test_a_value_is_suggested_only_from_five_measured_handoffs(bench, project, handoffs, value):
    for handoff in handoffs:
        bench.measured(**handoff)
    bench.append(handed_off("x", "unmeasured"))
    [suggestion] = bench.read(project_suggestions, project)
    assert suggestion.value == value
    assert ("Of 5 measured" if value else "so far: 4") in suggestion.evidence
    assert project_settings(project).handoff.threshold("bot") == 85
    apply_suggestion(project, suggestion)
    assert project_settings(project).handoff.threshold("bot") == (value or 85)
    assert project_settings(project).handoff.threshold("codex") == 85


def test_what_a_backend_did_not_report_is_unknown_in_the_cycle(bench):
    python_backend("bot", "print('Done.')")
    bench.turn("the task", "task")
    bench.hand_off()
    handoff = bench.handoffs[0].event
    assert handoff.cycle == Cycle(requests=None, turns=1, prompt_tokens=None)
    assert (handoff.fill_percent, handoff.total_tokens, handoff.max_tokens) == (None, None, None)


def test_a_long_curve_keeps_each_sessions_ends_and_peak(bench, monkeypatch):
    monkeypatch.setattr(fill_history, "MOST_POINTS", 20)
    known = fill_history.FillHistory(bench.id)
    for session in "ab":
        with bench.ledger.write() as tx:
            for tokens in (1, *range(10, 50), 99, *range(10, 50), 2):
                filled = events.FillReported(tokens=tokens, window=100, at_percent=85)
                tx.append(filled, bench.id, session=session)
        known = bench.read(fill_history.extended, known)
    assert len(known.points) <= 20
    for points in fill_history.sessions_of(known.points):
        percents = [point.percent for point in points]
        assert (percents[0], max(percents), percents[-1]) == (1, 99, 2)
    seq = bench.append(events.FillReported(tokens=5, window=None, at_percent=85))
    later = dataclasses.replace(known, read_to=seq, has_unknown_window=True)
    assert bench.read(fill_history.extended, known) == later
