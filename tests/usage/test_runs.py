"""What Forkyard's own runs spend: counted once, scored, and held to a budget."""

from math import inf

import pytest
from sqlalchemy import func, select

from forkyard.reports.scorecard import cost_per_merge, scorecard
from forkyard.runs import actions
from forkyard.runs.events import RunMerged
from forkyard.settings.schema import Settings
from forkyard.system.errors import ForkyardError
from forkyard.usage.amounts import Cost
from forkyard.usage.tables import transcript_sums
from forkyard.worker.dispatch import holds
from tests.support.runs import DONE, EDIT
from tests.support.scripted import rule, verdict


@pytest.mark.parametrize("backend", ["claude", "codex", "gemini", "opencode"])
def test_a_real_agents_run_counts_once_although_it_wrote_a_transcript(
    yard, model, history, backend
):
    usage = {"input": 100, "output": 10, "cache_read": 1000}
    model([rule("Add", {"write": "new.txt", "content": "new\n"}, DONE)], usage=usage)
    run = yard.run("Add a file", author=backend, permissions="auto")
    assert run.status == "approved", run.detail
    before = history.report().by_key()
    assert before[backend].tokens.counts()[:3] == (200, 20, 2000)
    assert history.read().warnings() == []
    with yard.ledger.read() as db:
        sums = (func.sum(transcript_sums.c[name]) for name in usage)
        assert tuple(db.execute(select(*sums)).one()) == (200, 20, 2000)
    assert history.report().by_key() == before


def test_the_scorecard_spreads_all_spending_over_the_merged_changes(yard, ledger):
    second_edit = {"write": "a.txt", "content": "better\n"}
    yard.author(
        rule("Too plain", second_edit, DONE, usage={"cost_usd": 0.25}),
        rule("Why", {"say": "Because."}),
        rule("", EDIT, DONE),
        usage={"cost_usd": 1},
        model="big",
    )
    rejection = rule(
        r"\A(?=.*Hard)(?!.*better).*?" + verdict()["match"], *verdict("REJECT: Too plain")["steps"]
    )
    yard.reviewer(rejection, verdict(), usage={"cost_usd": 0.5})
    easy, hard, question = yard.run("Easy"), yard.run("Hard"), yard.run("Why")
    assert (easy.attempt, hard.attempt, question.status) == (1, 2, "answered")
    with ledger.read() as db:
        assert cost_per_merge(db, Settings(), (0, inf), "backend") == {}
    ledger.append(RunMerged(commit=easy.commit, target="main"), easy.id)
    with ledger.read() as db:
        [score] = scorecard(db, Settings(), (0, inf))
        assert scorecard(db, Settings(), (0, easy.created_at)) == []
        for by, key in {"backend": "writer", "model": "big", "project": str(yard.repo)}.items():
            assert cost_per_merge(db, Settings(), (0, inf), by) == {key: Cost(6)}
    labels = score.labels()
    assert labels[:5] == ["writer", "big", "2", "1 of 2", "1 of 2"]
    assert labels[6:] == ["$6.00", "$4.00", "$0.50", "$1.50", "$0.00"]
    middle = (easy.work_seconds + hard.work_seconds) / 2
    assert score.median_seconds == pytest.approx(middle, abs=0.001)


def test_a_budget_stops_a_run_mid_turn_and_keeps_its_work(yard, ledger):
    yard.author(
        rule("Change", EDIT, EDIT, {"sleep": 600}, DONE), rule("", DONE), usage={"cost_usd": 0.6}
    )
    yard.settings(budget_usd=1)
    run = yard.run()
    assert (run.status, run.reason, run.files) == ("failed", "over_budget", 1)
    assert (yard.folder(run) / "a.txt").read_text() == "changed\n"
    with pytest.raises(ForkyardError, match="has cost"):
        yard.resume(run)
    yard.author(rule("", DONE))
    assert yard.do(actions.resume, run.id, 5).status == "approved"


def test_a_daily_budget_holds_the_queue_until_the_next_day(yard, ledger):
    yard.author(rule("", EDIT, DONE), usage={"cost_usd": 1})
    yard.settings(daily_budget_usd=1.5)
    now = ledger.clock()
    ledger.clock = lambda: now
    assert yard.run().status == "approved"
    held = yard.start(here=True)
    assert holds(ledger) == {held.id: "today's budget of $1.50 is spent"}
    ledger.clock = lambda: now + 86400
    assert holds(ledger) == {}
