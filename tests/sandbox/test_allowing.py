"""A run that the sandbox stops says why, blames nobody, and goes on once that is allowed."""

import os

import pytest

from forkyard.commands import table
from forkyard.hosts.kept import Kept
from forkyard.projects.settings import project_settings
from forkyard.system.errors import ForkyardError
from tests.support.commands import forkyard, forkyard_json
from tests.support.merging import merge
from tests.support.repos import commit_files

NEEDS_URL = 'test -n "$DATABASE_URL"'


@pytest.fixture(autouse=True)
def secret():
    os.environ["DATABASE_URL"] = "postgres://me:hunter2@db/shop"


def test_a_check_goes_on_with_no_attempt_spent(boxed, yard):
    run = boxed("true", checks=[NEEDS_URL], attempts=3)
    assert (run.status, run.reason, run.attempt) == ("failed", "sandbox_kept", 1)
    assert not yard.history(run).refusals and table.offers_for(run).primary is table.ALLOW
    shown = forkyard("show", run.id).stdout
    assert "the variable DATABASE_URL" in shown and f"forkyard allow {run.name}" in shown
    allowed = forkyard_json("allow", run.id)
    assert (allowed["status"], allowed["attempt"]) == ("approved", 1)
    assert project_settings(yard.project).sandbox.env == ["DATABASE_URL"]
    assert not any(map((history := yard.history(run)).is_flaky, history.checks))
    assert "does not wait" in forkyard("allow", run.id, status=1).stderr


def test_a_set_up_is_allowed_a_file(boxed, yard, home):
    (home / "seed.sql").touch()
    yard.settings(fork={"setup": "cat ~/seed.sql"})
    run = boxed("true")
    assert yard.history(run).kept == (Kept("read", "~/seed.sql"),)
    assert forkyard_json("allow", run.id)["status"] == "approved"


def test_after_a_reply_the_failure_is_the_authors(boxed, yard):
    run = yard.resume(boxed("true", checks=[NEEDS_URL]))
    assert run.reason == "sandbox_kept"
    assert yard.reply(run, "do: true :end").reason == "checks_failed"


def test_the_merge_queue_gives_a_run_back_unblamed(boxed, yard):
    run = boxed("true", checks=["test ! -e later.sh || sh later.sh"])
    commit_files(yard.repo, {"later.sh": NEEDS_URL})
    with pytest.raises(ForkyardError, match="the variable DATABASE_URL"):
        merge(yard.ledger, run.id, fix=True)
    assert (yard.now(run).status, yard.now(run).attempt) == ("approved", 1)
    assert f"forkyard allow {run.name}" in forkyard("show", run.id).stdout
    assert forkyard_json("allow", run.id)["status"] == "merged"
