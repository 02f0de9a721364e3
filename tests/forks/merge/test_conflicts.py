from pathlib import Path

import pytest

from forkyard.forks.create.creation import create_fork
from forkyard.forks.merge.conflicts import known_conflicts
from forkyard.publish.conflicts import find_conflicts
from forkyard.runs.actions import start_race
from forkyard.runs.start.request import Request
from tests.forks.helpers import merge, remove
from tests.support.repos import commit_files, write_files
from tests.support.runs import DONE
from tests.support.scripted import rule


@pytest.fixture
def edited(ledger, project):
    def make(name, files):
        fork = create_fork(ledger, project, name)
        write_files(Path(fork.path), files)
        return fork

    return make


@pytest.fixture
def warnings(ledger, project):
    def read():
        find_conflicts(ledger, project)
        with ledger.read() as db:
            return known_conflicts(db)

    return read


def test_only_real_conflicts_are_named(edited, warnings, repo):
    middle = "\n" * 8
    commit_files(repo, {"long.txt": f"top{middle}end\n"})
    one = edited("One", {"資料.md": "1", "long.txt": f"TOP{middle}end\n", "b.txt": "=", "x": ""})
    two = edited("Two", {"資料.md": "2", "long.txt": f"top{middle}END\n", "b.txt": "="})
    three = edited("Three", {"x/inside": ""})
    edited("Apart", {"a.txt": "4"})
    assert warnings() == {
        one.id: 'Would conflict with "Two" in 資料.md; with "Three" in x',
        two.id: 'Would conflict with "One" in 資料.md',
        three.id: 'Would conflict with "One" in x',
    }


@pytest.mark.parametrize("end", ["merged", "squashed", "removed"])
def test_the_warning_goes_with_either_fork(edited, warnings, ledger, project, repo, end):
    one, _ = edited("One", {"a.txt": "1"}), edited("Two", {"a.txt": "2"})
    assert len(warnings()) == 2
    if end == "merged":
        merge(ledger, project, one)
    elif end == "squashed":
        commit_files(repo, {"a.txt": "1"})
    else:
        remove(ledger, one)
    assert warnings() == {}


def test_the_entries_of_a_race_conflict_with_others_but_not_each_other(yard, edited, warnings):
    yard.author(rule("", {"shell": "echo $FORKYARD_PORT >a.txt"}, DONE))
    request = Request("Race", permissions="auto")
    runs = start_race(yard.ledger, yard.project, request, ["writer", "writer"])
    forks = [yard.ended(run).fork_id for run in runs]
    assert warnings() == {}
    edited("Mine", {"a.txt": "mine"})
    assert [warnings()[fork] for fork in forks] == ['Would conflict with "Mine" in a.txt'] * 2
