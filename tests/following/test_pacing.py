"""What following costs, counted at a forge's server on a clock that only the test moves."""

from contextlib import ExitStack
from unittest import mock

import pytest

from forkyard.following import rules
from forkyard.following.worker import Follower
from forkyard.forges.errors import OfflineError, ServerFaultError
from forkyard.runs.events import RunEnded, RunPublished
from forkyard.runs.events import pull_requests as pulls
from forkyard.runs.plan import PullOptions
from forkyard.runs.records import get_run
from tests.support.mock_gitlab import MockGitLab
from tests.support.presence import add_run


class Fleet:
    def __init__(self, ledger, project, server):
        self.ledger, self.project, self.server, self.now = ledger, project, server, 1e9
        self.forge, ledger.clock = server.forge(), lambda: self.now

    def open(self, count):
        self.runs = [add_run(self.ledger, self.project, f"Task {n}") for n in range(count)]
        for run_id in self.runs:
            head = self.server.push(run_id, {})
            self.server.play_job("Fine.", passes=True)
            number = self.server.new_pull(run_id, "main", title="T", text="", by="author").number
            where = {"remote": "origin", "branch": run_id}
            with self.ledger.write() as tx:
                tx.append(RunEnded(status="approved"), run_id)
                tx.append(RunPublished(commit=head, **where), run_id)
                tx.append(pulls.PullAsked(options=PullOptions()), run_id)
                opened = pulls.PullOpened(number=number, url="", home="o", target="main", **where)
                tx.append(opened, run_id)
        self.follower = Follower(self.ledger, self.project.id)
        self.wait(5)

    def wait(self, seconds):
        """Returns how many calls that took."""
        before = len(self.server.calls)
        for _ in range(seconds // 5):
            self.now += 5
            assert self.follower.tick()
        return len(self.server.calls) - before

    def run(self, at):
        with self.ledger.read() as db:
            return get_run(db, self.runs[at])

    def words(self, at):
        return self.run(at).pull_words.partition(" · ")[2]


@pytest.fixture
def fleet(ledger, project):
    with ExitStack() as stack:
        fleet = Fleet(ledger, project, server := stack.enter_context(MockGitLab()))
        for name, stand_in in {  # The mock has no git.
            "watch.remote_forge": lambda *_: fleet.forge,
            "worker.branch_tip": lambda *_: None,
            "reading.branch_tip": lambda git, remote, branch: server.branches.get(branch),
        }.items():
            stack.enter_context(mock.patch(f"forkyard.following.{name}", stand_in))
        yield fleet


def test_fifty_quiet_pull_requests_cost_under_500_calls_an_hour(fleet):
    fleet.open(50)
    fleet.now += rules.ACTIVE_SECONDS
    assert 100 < fleet.wait(3600) < 500
    assert {fleet.words(at) for at in range(50)} == {"waits for review"}
    fleet.server.pulls[7].state = "closed"
    fleet.wait(30)
    assert fleet.words(6) == "closed"


def test_news_of_an_active_one_is_known_in_30_seconds_also_after_an_outage(fleet):
    fleet.open(1)
    with mock.patch.object(fleet.forge, "pull_request", side_effect=OfflineError("No answer.")):
        fleet.wait(30)
        assert fleet.words(0) == "offline"
    fleet.server.set_status(fleet.server.pushed, "lint", "failure")
    fleet.wait(30)
    assert fleet.words(0) == "“lint” failed"


def test_a_job_that_is_rerun_shows_in_minutes_however_many_are_quiet(fleet):
    fleet.open(8)
    fleet.server.set_status(fleet.server.pushed, "lint", "failure")
    fleet.wait(30)
    assert fleet.words(7) == "“lint” failed"
    fleet.now += rules.ACTIVE_SECONDS
    fleet.wait(60)
    fleet.server.set_status(fleet.server.pushed, "lint", "success")
    fleet.wait(250)
    assert fleet.words(7) == "waits for review"


@pytest.mark.parametrize(
    ("error", "words", "needs_you"),
    [(ServerFaultError, "the forge fails", True), (OfflineError, "offline", False)],
)
def test_a_call_that_the_forge_always_fails_needs_the_user(fleet, error, words, needs_you):
    fleet.open(1)
    fleet.ledger.append(pulls.PullAsked(options=PullOptions(merge=True)), fleet.runs[0])
    with mock.patch("forkyard.following.watch.merge_on_forge", side_effect=error("No.")):
        fleet.wait(30)
        assert (fleet.words(0), fleet.run(0).pull_needs_you) == (words, False)
        fleet.now += 1800
        fleet.wait(30)
        assert (fleet.words(0), fleet.run(0).pull_needs_you) == (words, needs_you)
