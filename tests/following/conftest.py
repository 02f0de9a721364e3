import time
from unittest import mock

import pytest

from forkyard.following import actions, pacing
from forkyard.following.worker import Follower
from forkyard.presence import rules
from forkyard.runs.checks.consent import OTHERS_COMMITS
from forkyard.system import supervision
from forkyard.worker.process import work_on
from tests.support.gitea import wait_gently


class Following:
    """This process is every worker, and its clock skips the wait between two looks."""

    def __init__(self, yard):
        self.yard, self.ledger, self.skipped = yard, yard.ledger, 0
        yard.ledger.clock = lambda: time.time() + self.skipped
        self.restart()

    def allow_others_commits(self):
        with self.ledger.write() as tx:
            rules.save_rule(tx, self.yard.project.id, OTHERS_COMMITS.tool, OTHERS_COMMITS.detail)

    def restart(self):
        self.follower = Follower(self.ledger, self.yard.project.id)

    def approved(self, prompt="Change a", **asked):
        run = self.yard.start(prompt, **asked)
        work_on(self.ledger, run.id)
        return self.yard.now(run)

    def open(self, run=None, **options):
        self.run = run or self.approved()
        self.number = actions.pull_request(self.ledger, self.run.id, **options).number
        self.branch = f"forkyard/{self.run.name}"
        return self.until(lambda: self.pull.seen)

    @property
    def pull(self):
        return self.yard.history(self.run).pull

    def tick(self):
        self.skipped += pacing.LOOK_SECONDS
        if not self.follower.tick():
            self.restart()
        if self.yard.now(self.run).is_active:
            work_on(self.ledger, self.run.id)
        self.run = self.yard.now(self.run)

    def until(self, condition):
        def holds():
            self.tick()
            return condition()

        try:
            wait_gently(holds)
        except AssertionError as error:
            raise AssertionError(f"{self.run}\n{self.pull.stands}\n{self.pull.seen}") from error
        return self.run

    def says(self, words):
        return self.until(lambda: self.run.pull_words.endswith(words))


@pytest.fixture
def following(yard):
    with mock.patch.object(supervision, "lend_environment"):
        yield Following(yard)
