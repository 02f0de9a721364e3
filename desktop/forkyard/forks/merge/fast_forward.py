"""Moving a branch forward without harm to the checkout that has it."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from forkyard.forks.git.checkout import Checkout, Index, differences, stage_files
from forkyard.forks.git.worktrees import list_worktrees
from forkyard.forks.merge.disk_space import require_room, undo_half_a_merge
from forkyard.hosts.files import LocalFiles
from forkyard.hosts.git import Git, GitError, nul_joined
from forkyard.system.errors import ForkyardError, Remedy
from forkyard.system.text import listing

# Without these, git overwrites ignored files, or writes conflict markers, and still exits with 0.
_FAST_FORWARD = ("--ff-only", "--no-autostash", "--no-overwrite-ignore", "--no-squash", "-q")
_UNDER_WAY = ("rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START")


class MergeRefusedError(ForkyardError):
    """Nothing was changed. `reason` is conflict, uncommitted, checks_failed or other."""

    def __init__(self, message: str, files: Sequence[str] = (), *, reason: str = "other") -> None:
        is_behind = reason in ("conflict", "checks_failed")
        super().__init__(message, remedies=[Remedy.UPDATE] if is_behind else [])
        self.files, self.reason = list(files), reason


@dataclass(frozen=True)
class Landing:
    git: Git
    target: str
    old: str
    new: str
    dirty_commit: str | None  # A file that still equals its copy in here counts as clean.

    def check(self) -> None:
        """Refuse now what `land` would refuse, before minutes go into checks."""
        if self.new != self.old and (checkout := self._checkout()):
            self._clean_copies(checkout)

    def land(self) -> None:
        if self.new == self.old:
            return
        ref = f"refs/heads/{self.target}"
        if self.git.commit_of(ref) != self.old:
            raise MergeRefusedError(f"{self.target} moved during the merge. Merge again.")
        try:
            if checkout := self._checkout():
                self._fast_forward(checkout)
            else:
                self.git.raw("update-ref", "-m", "forkyard: merge", ref, self.new, self.old)
        except GitError as error:
            # A post-merge hook can fail after the branch has moved.
            if self.git.commit_of(ref) != self.new:
                raise MergeRefusedError(f"Nothing was merged. Git says: {error.detail}") from None

    def _checkout(self) -> Checkout | None:
        for worktree in list_worktrees(self.git):
            if worktree.branch in (self.target, None) and os.path.isdir(worktree.path):
                checkout = Checkout(Git(worktree.path), LocalFiles())
                if worktree.branch:
                    return checkout
                self._refuse_if_busy(checkout)
        return None

    def _refuse_if_busy(self, detached: Checkout) -> None:
        started_from = []
        for name in _UNDER_WAY:
            with suppress(OSError, ForkyardError):
                started_from.append(os.fsdecode(Path(detached.git_folder, name).read_bytes()))
        if self.target in (name.strip().removeprefix("refs/heads/") for name in started_from):
            raise MergeRefusedError(
                f"{self.target} is being rebased or bisected in {detached.path}. Finish that first."
            )

    def _clean_copies(self, checkout: Checkout) -> list[str]:
        """The uncommitted files that the merge may replace. Any other in its way refuses it."""
        changes = differences(self.git, self.old, self.new)
        touched = {change.path for change in changes}
        entries = [entry for entry in checkout.status() if entry.submodule[0] == "N"]
        edited = {entry.path for entry in entries} & touched
        copies: set[str] = set()
        if edited and self.dirty_commit:
            with checkout.index_copy() as index:
                stage_files(index, [e for e in entries if e.path in edited or e.staged == "U"])
                copies = edited.difference(self.git.changed_paths(self.dirty_commit, index.tree()))
            # A third version that is only staged would be lost.
            copies -= {e.path for e in entries if e.staged not in ".?" and e.unstaged != "."}
        arriving = (change.path for change in changes if not change.old)
        blocked = {name for path in arriving if (name := _file_at(checkout.path, path))}
        blocked -= {change.path for change in changes if change.old}
        if in_the_way := sorted((edited | blocked) - copies):
            raise MergeRefusedError(
                f"The merge would overwrite uncommitted files in {checkout.path}: "
                f"{listing(in_the_way)}. Nothing was merged. Commit, stash or move them first.",
                in_the_way,
                reason="uncommitted",
            )
        return sorted(copies)

    def _fast_forward(self, checkout: Checkout) -> None:
        git = checkout.git
        copies = self._clean_copies(checkout)
        changes = differences(self.git, self.old, self.new)
        require_room(checkout, changes)
        if not copies:
            try:
                git.raw("merge", *_FAST_FORWARD, self.new)
            except GitError as error:
                if error.disk_is_full and git.commit_of("HEAD") == self.old:
                    undo_half_a_merge(checkout, changes)
                raise
            return
        real = Index(git, f"{checkout.git_folder}/index")
        wanted = set(copies)
        staged = [e for e in real.fields("ls-files", "-z", "-s") if e.split("\t", 1)[1] in wanted]
        real.add(copies)
        try:
            _restore(git, self.new, copies)
            git.raw("merge", *_FAST_FORWARD, self.new)
        except GitError:
            if git.commit_of("HEAD") == self.old and self.dirty_commit:
                _restore(git, self.dirty_commit, copies)
                real.drop(copies)
                real.put(staged)
            raise


def _restore(git: Git, commit: str, paths: list[str]) -> None:
    """Give these files, in the index and on disk, their content in `commit`."""
    known = {*git.fields("ls-files", "-z"), *git.fields("ls-tree", "-rz", "--name-only", commit)}
    if names := nul_joined(known.intersection(paths)):
        options = ("--staged", "--worktree", "--pathspec-from-file=-", "--pathspec-file-nul")
        env = {"GIT_LITERAL_PATHSPECS": "1"}
        git.raw("restore", f"--source={commit}", *options, stdin=names, env=env)


def _file_at(root: str, path: str) -> str | None:
    """The file or link, ignored or not, that sits at `path` or where it needs a folder."""
    for part in (*reversed(PurePosixPath(path).parents[:-1]), PurePosixPath(path)):
        full = Path(root, part)
        if full.is_symlink() or full.is_file():
            return str(part)
    return None
