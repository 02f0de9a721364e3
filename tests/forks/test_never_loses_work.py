"""Random sequences of edit, commit, remove, restore and merge, from fixed seeds."""

import random
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest

from forkyard.forks.access import current
from forkyard.forks.create.creation import create_fork
from forkyard.forks.merge.fast_forward import MergeRefusedError
from forkyard.forks.merge.updating import catch_up
from forkyard.forks.remove.restoring import restore_fork
from tests.forks.helpers import collect_garbage, merge, on_disk, remove, state_of
from tests.support.repos import commit_files, git, write_files

NAMES = ("a.txt", "b.txt", "new.txt", "deep/é x.md", "deep/er/c", "d", "e")
STEPS = 60


class World:
    def __init__(self, ledger, project, seed):
        self.ledger, self.project, self.repo = ledger, project, project.path
        self.random = random.Random(seed)
        self.forks = [create_fork(ledger, project, name) for name in ("one", "two")]
        self.removed = {}  # What each removed fork was like.
        self.promised = set()  # Objects that a ref must reach from now on.
        self.checkout = state_of(self.repo)
        self.done = Counter()

    def step(self):
        fork = current(self.ledger, self.random.choice(self.forks))
        if fork.id in self.removed:
            moves = [self.restore, self.restore, self.user_edits]
        else:
            moves = [self.edit] * 3 + [self.stage, self.commit, self.remove, self.merge] * 2
            moves += [self.user_edits, self.user_commits]
        move = self.random.choice(moves)
        move(fork, Path(fork.path))
        self.done[move.__name__] += 1
        assert state_of(self.repo) == self.checkout, f"{move.__name__} changed the checkout"
        reached = git(self.repo, "rev-list", "--objects", "--no-object-names", "--glob=refs/*")
        assert self.promised <= set(reached.split()), f"{move.__name__} lost something"

    def edit(self, fork, folder):
        path = folder / self.random.choice(NAMES)
        if path.exists() and self.random.random() < 0.2:
            path.unlink()
        else:
            ending = self.random.choice([b"\n", b"\r\n", b"\0", b""])
            write_files(folder, {path: self.random.randbytes(8).hex().encode() + ending})
            path.chmod(self.random.choice([0o644, 0o644, 0o755, 0o600]))

    def stage(self, fork, folder):
        git(folder, "add", "--all")
        self.edit(fork, folder)

    def commit(self, fork, folder):
        self.promised.add(commit_files(folder, {}, f"Commit {self.done.total()}"))

    def remove(self, fork, folder):
        self.removed[fork.id] = state_of(folder)
        files = [name for name in NAMES if (folder / name).exists()]
        self.promised.update(git(folder, "hash-object", "--no-filters", *files).split())
        self.promised.update(git(folder, "ls-files", "--format=%(objectname)").split())
        remove(self.ledger, fork)
        assert not folder.exists()

    def restore(self, fork, folder):
        collect_garbage(self.repo)
        restore_fork(self.ledger, fork)
        assert state_of(folder) == self.removed.pop(fork.id)

    def merge(self, fork, folder):
        fork, files = catch_up(self.ledger, fork), on_disk(folder)
        old = git(self.repo, "rev-parse", "HEAD")
        uncommitted = git(self.repo, "ls-files", "-z", "--modified", "--others").split("\0")[:-1]
        with suppress(MergeRefusedError):
            self.promised.add(merge(self.ledger, self.project, fork))
            before, self.checkout = self.checkout[0], state_of(self.repo)
            assert all(self.checkout[0].get(name) == before.get(name) for name in uncommitted)
            assert git(self.repo, "merge-base", old, "HEAD") == old
            self.done["merged"] += 1
        assert on_disk(folder) == files

    def user_edits(self, fork, folder):
        self.edit(fork, self.repo)
        self.checkout = state_of(self.repo)

    def user_commits(self, fork, folder):
        self.commit(fork, self.repo)
        self.checkout = state_of(self.repo)


@pytest.mark.parametrize("seed", [1, 2])
def test_no_content_is_unreachable_and_only_a_merge_changes_the_checkout(ledger, project, seed):
    world = World(ledger, project, seed)
    for _ in range(STEPS):
        world.step()
    assert all(world.done[move] for move in ("commit", "remove", "restore", "merged")), world.done
