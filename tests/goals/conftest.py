import pytest

from forkyard.goals import actions
from forkyard.goals.events import TaskSpec
from forkyard.goals.progress import progress_of
from forkyard.goals.records import get_goal
from forkyard.runs.start.request import Request, checks_from
from tests.merging.conftest import AUTHOR
from tests.support.commands import wait_for
from tests.support.scripted import python_backend


def task(name, command=None, after="", **more):
    prompt = f"do: {command or f'touch {name}'}"
    return TaskSpec(name=name, prompt=prompt, after=tuple(after.split()), **more)


class Goals:
    def __init__(self, yard):
        self.yard, self.ledger = yard, yard.ledger

    def start(self, *tasks, checks=(), **asked):
        request = Request("Build the shop", checks=checks_from(checks), **asked)
        return actions.create_goal(self.ledger, self.yard.project, request, tasks, agreed=True)

    def now(self, goal):
        with self.ledger.read() as db:
            return progress_of(db, get_goal(db, goal.id))

    def settled(self, goal):
        return wait_for(lambda: (found := self.now(goal)).status != "running" and found, 240)

    def statuses(self, goal):
        progress = self.settled(goal)
        return progress.status, {each.name: progress.status_of(each) for each in progress.tasks}


@pytest.fixture
def goals(yard):
    python_backend("shell", AUTHOR)
    yard.settings(author="shell", permissions="auto")
    return Goals(yard)
