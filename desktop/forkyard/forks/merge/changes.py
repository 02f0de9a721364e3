"""Questions about forks' changes that lists ask of many forks. Git answers each once."""

from functools import cache
from typing import NamedTuple

from forkyard.forks.git.commits import merge_trees, stand_in
from forkyard.forks.merge.answers import Answers
from forkyard.forks.records import Fork
from forkyard.hosts.files import folders_of
from forkyard.hosts.git import Git, GitError
from forkyard.system.text import storable


class Change(NamedTuple):
    base: str
    tree: str


class Changes:
    def __init__(self, git: Git, answers: Answers) -> None:
        self._git, self._answers = git, answers
        self.paths, self._folders = cache(self._paths), cache(self._folders_of)
        self._commit, self._tip = cache(self._stand_in), cache(self._tip_of)
        self._history = cache(lambda tip: set(git.text("rev-list", tip, "--").split()))

    def conflicting(self, one: Change, other: Change) -> list[str]:
        ours, theirs = self.paths(one), self.paths(other)
        shared = ours & theirs
        # A file of one, where the other has a folder.
        clashing = (ours & self._folders(other) | theirs & self._folders(one)) - shared
        if not shared:
            return sorted(clashing)
        conflicts = self._answers.to(("conflicts", *one, *other), lambda: self._merge(one, other))
        # With different bases, other files can conflict through what was merged in between.
        return sorted(shared.intersection(conflicts) | clashing)

    def is_merged(self, fork: Fork, tree: str) -> bool:
        """Whether the fork's target has all of the change to `tree`, in whatever way."""
        change, tip = Change(fork.base_commit, tree), self._tip(fork.target)
        if not tip:
            return False
        if tree == fork.merged_tree and fork.merged_commit in self._history(tip):
            return True
        if not self.paths(change) or not self.paths(change) <= self.paths(Change(change.base, tip)):
            return False
        return self._answers.to(("merged", *change, tip), lambda: self._adds_nothing(change, tip))

    def _paths(self, change: Change) -> frozenset[str]:
        def ask() -> list[str]:
            return list(map(storable, self._git.changed_paths(*change)))

        try:
            return frozenset(self._answers.to(("paths", *change), ask))
        except GitError:  # A tree that was only looked at is under no ref, and may be collected.
            return frozenset()

    def _folders_of(self, change: Change) -> frozenset[str]:
        return frozenset(folder for path in self.paths(change) for folder in folders_of(path))

    def _stand_in(self, change: Change) -> str:
        return stand_in(self._git, f"{change.tree}^{{tree}}", change.base)

    def _tip_of(self, target: str | None) -> str | None:
        return self._git.commit_of(f"refs/heads/{target}") if target else None

    def _merge(self, one: Change, other: Change) -> list[str]:
        try:
            return merge_trees(self._git, self._commit(one), self._commit(other)).conflicts
        except GitError:  # No common history.
            return []

    def _adds_nothing(self, change: Change, tip: str) -> bool:
        target = Change(change.base, tip)
        try:
            merged = merge_trees(self._git, self._commit(target), self._commit(change))
        except GitError:
            return False
        return not merged.conflicts and not self.paths(Change(tip, merged.tree))
