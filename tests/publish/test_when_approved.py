"""A request can ask for a pull request, which the supervisor then opens with no client."""

import pytest

from forkyard.merging.requests import enqueue
from forkyard.runs.plan import PullOptions
from forkyard.runs.queue.merge_entries import MergeOptions
from forkyard.settings.files import edit_file
from forkyard.settings.toml_text import user_file
from forkyard.system.errors import BadInputError, ForkyardError
from tests.forks.helpers import add_remote
from tests.support.commands import wait_for
from tests.support.listener import Listener
from tests.support.repos import git
from tests.support.runs import DONE
from tests.support.scripted import rule


def test_with_no_forge_the_branch_is_pushed_and_the_link_is_noted(yard, repo):
    with pytest.raises(BadInputError, match="needs a remote"):
        yard.start(pull_request=PullOptions())
    bare = add_remote(repo)
    yard.settings(merge={"via": "pull-request"})
    run = yard.start(merge=True)
    [note] = wait_for(lambda: yard.history(run).warnings)
    assert f"/compare/main...forkyard/{run.name}" in note
    run = yard.now(run)
    assert (run.status, run.pull_state) == ("approved", None)
    assert git(bare, "rev-parse", f"forkyard/{run.name}") == run.commit
    assert git(repo, "rev-parse", "main") == run.base_commit
    with pytest.raises(ForkyardError, match="merges through pull requests"):
        enqueue(yard.ledger, run.id, MergeOptions())


def test_with_no_forge_an_alert_still_says_that_it_is_ready(yard, repo):
    add_remote(repo)
    with Listener() as service:
        edit_file(user_file(), {("alerts",): [service.address]})
        yard.start(pull_request=PullOptions())
        [(_, text)] = wait_for(lambda: service.alerts)
    assert text == "Ready to merge"


def test_a_risk_note_keeps_the_change_here(yard, repo):
    bare = add_remote(repo)
    key = "-----BEGIN RSA PRIVATE KEY-----\nMIIEowIBAAKCAQEA\n"
    yard.author(rule("", {"write": "key.pem", "content": key}, DONE))
    run = yard.until(yard.start(pull_request=PullOptions(fix=True)), lambda r: r.pull_needs_you)
    assert run.pull_words == "not opened"
    assert "risk note" in yard.history(run).pull.stands.detail
    assert git(bare, "branch", "--format=%(refname:short)") == "main"
