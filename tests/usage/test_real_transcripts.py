"""Transcripts as people have them: advisors, subagents, tiers, accounts and newer layouts."""

import json
import sqlite3
from contextlib import closing
from datetime import date

import pytest
import zstandard
from sqlalchemy import delete, insert

from forkyard.settings.schema import Settings
from forkyard.usage.tables import outdated_sessions, transcript_files
from tests.support.repos import git, write_files
from tests.support.scripted import register
from tests.usage.helpers import (
    MODEL,
    claude,
    codex,
    codex_record,
    codex_start,
    codex_totals,
    gemini,
    lines,
)

LATER = "2026-09-11T10:00:00.000Z"
SPAWNED = {"subagent": {"thread_spawn": {"parent_thread_id": "m"}}}


def inputs(history, by, **options):
    history.read()
    return {key: each.tokens.input for key, each in history.report(by, **options).by_key().items()}


def test_an_advisors_tokens_count_under_its_own_model(history):
    steps = [
        {"type": "message", "input_tokens": 1000},
        {"type": "advisor_message", "model": "wise", "input_tokens": 120_000},
    ]
    history.write("claude", *[claude("m1", fresh=1000, iterations=steps)] * 2)
    assert inputs(history, "model") == {MODEL: 1000, "wise": 120_000}


@pytest.mark.parametrize("children", ["ab", "yz"])
def test_a_subagents_copy_of_its_parent_counts_once_and_on_the_parents_day(history, children):
    history.write("codex", *codex_start("m"), *map(codex_totals, (1000, 3000)), name="r-m.jsonl")
    for child in children:
        rows = [codex_totals(total, at=LATER) for total in (1000, 3000, 3500)]
        history.write("codex", *codex_start(child, source=SPAWNED), *rows, name=f"r-{child}.jsonl")
    history.read()
    days = {day: each.tokens.input for day, each in history.report().by_step("day").items()}
    assert days == {date(2026, 9, 10): 3000, date(2026, 9, 11): 1000}


def test_responses_that_share_an_id_each_count(history):
    rows = [codex_record("same", 100) for _ in range(3)]
    for number, row in enumerate(rows, 1):
        row["payload"]["thread_token_usage"] = {"input_tokens": 100 * number}
    history.write("codex", *codex_start(), *rows)
    assert history.total().input == 300


@pytest.mark.parametrize("first", [None, 0, 700], ids=["whole", "no estimate", "an estimate"])
def test_claudes_answers_that_share_an_id_each_count_once(history, first):
    def answer(fresh, session):
        opening = claude(
            "relay",
            1,
            fresh=fresh if first is None else first + (first and fresh // 100),
            session=session,
        )
        return opening, claude("relay", 10, fresh=fresh, session=session)

    history.write("claude", *answer(1000, "s1"), *answer(2000, "s1"))
    history.read()
    history.write("claude", *answer(1000, "s2"), *answer(4000, "s2"), name="fork.jsonl")
    assert history.total().input == 7000


@pytest.mark.parametrize("read_between", [False, True])
def test_tokens_from_before_a_session_named_its_model_get_that_model(history, read_between):
    meta, context = codex_start()
    history.write("codex", meta, codex_totals(100))
    if read_between:
        history.read()
    history.append("codex", context, codex_totals(150))
    assert inputs(history, "model") == {MODEL: 150}


def test_a_fast_tier_has_its_own_price_and_one_without_a_price_has_none(history):
    history.write("claude", claude("m1", fresh=100_000, model="claude-opus-4-8", speed="fast"))
    history.append("claude", claude("m2", fresh=100_000, model="claude-haiku-4-5", speed="fast"))
    tier = codex(
        "event_msg", type="thread_settings_applied", thread_settings={"service_tier": "priority"}
    )
    history.write("codex", tier, codex("turn_context", model="gpt-5.4"), codex_totals(100_000))
    history.read()
    costs = history.report("model", settings=Settings()).by_key()
    assert {key: each.cost.usd for key, each in costs.items()} == {
        "claude-haiku-4-5 (fast)": None,
        "claude-opus-4-8 (fast)": 1.0,
        "gpt-5.4 (fast)": 0.5,
    }


def test_what_an_earlier_reader_imported_is_corrected_where_its_transcript_is_left(history, ledger):
    history.write("claude", claude("m1", fresh=5))
    gone = history.write("claude", claude("m2", fresh=7, session="s2"), name="two.jsonl")
    history.read()
    # As the upgrade leaves it, with a reader that now sees more in the same request.
    with ledger.write() as tx:
        tx.db.execute(insert(outdated_sessions), [{"session": "s1"}, {"session": "s2"}])
        tx.db.execute(delete(transcript_files))
    history.write("claude", claude("m1", fresh=5, speed="fast"))
    gone.unlink()
    assert inputs(history, "model") == {MODEL: 7, f"{MODEL} (fast)": 5}


def test_gemini_turns_that_were_stored_as_auto_count_by_their_transcript(history):
    history.reported("r", backend="gemini", model="auto", session="one", input=30, output=0)
    history.write("gemini", gemini("a", input=10), gemini("b", input=20))
    assert inputs(history, "model") == {MODEL: 30}


def test_a_second_account_and_compressed_sessions_are_read(history, home):
    register("work", kind="codex", env={"CODEX_HOME": str(home / "work")})
    packed = zstandard.compress(lines(*codex_start("old"), codex_totals(900)))
    write_files(home, {"work/sessions/old.jsonl.zst": packed, "work/sessions/cut.jsonl.zst": b"no"})
    history.write("codex", *codex_start(), codex_totals(100))
    assert history.total().input == 1000
    assert "cut.jsonl.zst" in history.read().warnings()[0]


def test_opencode_2_is_read_and_an_unknown_layout_is_named(history, home):
    def data(fresh, **more):
        return json.dumps(
            {"time": {"created": 1.79e12 + fresh}, "tokens": {"input": fresh}, **more}
        )

    (path := home / ".local/share/opencode/opencode.db").parent.mkdir(parents=True)
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.execute("CREATE TABLE message (id, session_id, time_updated, data)")
        db.execute("CREATE TABLE session_message (id, session_id, type, time_updated, data)")
        db.execute(
            "INSERT INTO message VALUES (1, 's', 1, ?)",
            [data(100, role="assistant", modelID=MODEL)],
        )
        for fresh, total in ((100, 100), (900, 1000)):
            row = fresh, data(fresh, model={"id": MODEL})
            db.execute("INSERT INTO session_message VALUES (1, 's', 'assistant', ?, ?)", row)
            assert inputs(history, "model") == {MODEL: total}
        db.execute("CREATE TABLE message_v3 AS SELECT 1")
    for _ in range(2):
        assert "message_v3" in history.read().warnings()[0]


def test_a_repositorys_worktrees_are_one_project(history, project, repo, home):
    git(repo, "worktree", "add", beside := repo.parent / "feature")
    gone = [repo / ".claude/worktrees/otter", home / ".codex/worktrees/ab12/shop"]
    for number, folder in enumerate([repo, beside, *gone]):
        history.write(
            "claude", claude(f"m{number}", fresh=1, cwd=str(folder)), name=f"{number}.jsonl"
        )
    assert inputs(history, "project") == {str(repo): 4}
