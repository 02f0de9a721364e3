import time

import pytest

from forkyard.runs import actions
from forkyard.usage.events import QuotaReported, Window
from forkyard.usage.quota import refusal
from tests.support.agent_homes import limit_headers
from tests.support.commands import forkyard, forkyard_json
from tests.support.runs import EDIT
from tests.support.scripted import rule, scripted_backend, verdict

LIMITED = rule("", {"http": 429, "retry_after": 3600})


@pytest.fixture
def spare(yard):
    return scripted_backend("spare", [verdict(), rule("", EDIT)])


def report(ledger, backend, percent, resets_in=3600):
    window = Window(name="w", minutes=300, used_percent=percent, resets_at=time.time() + resets_in)
    ledger.append(QuotaReported(backend=backend, windows=[window]), "seat")


def notes(yard, run):
    return [note.text for note in yard.history(run).notes(run.tree)]


def test_a_limited_author_and_reviewer_are_replaced(yard, spare):
    yard.author(LIMITED)
    yard.reviewer(LIMITED)
    scripted_backend("critic", [verdict()])
    yard.settings(fallback=[spare, "critic"])
    run = yard.run()
    assert (run.status, run.author, run.reviewer) == ("approved", "spare", "critic")
    assert notes(yard, run) == [
        "writer reached its limit, so spare took over.",
        "judge reached its limit, so critic reviews.",
    ]


def test_the_fallback_takes_over_past_its_share_until_the_window_ends(yard, ledger, spare):
    yard.settings(fallback=[spare], fallback_at_percent=90)
    for percent, resets_in, author in ((89, 60, "writer"), (91, 60, spare), (91, -1, "writer")):
        report(ledger, "writer", percent, resets_in)
        assert yard.run().author == author
    assert forkyard_json("quota")[0]["used_percent"] is None


def test_a_limit_for_one_model_replaces_only_that_model(yard, ledger, spare):
    yard.settings(fallback=[spare])
    ledger.append(refusal("writer", time.time() + 3600, "opus"), "run")
    assert [yard.run(model=model).author for model in ("sonnet", "opus")] == ["writer", spare]


def test_after_a_switch_by_hand_the_reviewer_differs_from_the_new_author(yard, ledger, spare):
    yard.author(LIMITED)
    run = yard.until(yard.start(reviewer=spare), lambda run: run.status == "waiting")
    actions.hand_off(ledger, run.id, spare)
    run = yard.ended(run)
    assert (run.status, run.author, run.reviewer) == ("approved", "spare", "judge")


def test_limits_are_kept_shown_and_heeded_by_automatic(model, repo):
    write = {"write": "new", "content": ""}
    model([verdict(), rule("", write)], headers=limit_headers(97, int(time.time()) + 3600))
    first = forkyard_json("run", "--author", "codex", "--reviewer", "me", "Go", cwd=repo, status=1)
    assert "5 hours  97%" in forkyard("quota").stdout and first["author"] == "codex"
    second = forkyard_json("run", "--detach", "Go", cwd=repo)
    assert (second["author"], second["reviewer"]) == ("claude", "gemini")
