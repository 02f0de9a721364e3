"""Moving a branch forward without harm to the checkout that has it."""

import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from forkyard.forks.git.checkout import Checkout, Difference, differences, stage_files
from forkyard.forks.git.worktrees import list_worktrees
from forkyard.forks.merge.undo import Backup
from forkyard.hosts.files import LocalFiles
from forkyard.hosts.git import Git, GitError, nul_joined
from forkyard.hosts.local import LocalHost
from forkyard.system.errors import ForkyardError, Remedy, explain
from forkyard.system.text import byte_size, listing

# Without these, git overwrites ignored files, or writes conflict markers, and still exits with 0.
_FAST_FORWARD = ("--ff-only", "--no-autostash", "--no-overwrite-ignore", "--no-squash", "-q")
_UNDER_WAY = ("rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START")
_OPERATIONS = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase or `git am`",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "sequencer": "cherry-pick or revert",
    "BISECT_START": "bisect",
}
_DISK_BLOCK = 4096
_SPARE_BYTES = 2**20


class MergeRefusedError(ForkyardError):
    """Nothing was changed. `reason` is conflict, uncommitted, checks_failed, moved or other."""

    def __init__(self, message: str, files: Sequence[str] = (), *, reason: str = "other") -> None:
        is_behind = reason in ("conflict", "checks_failed")
        super().__init__(message, remedies=[Remedy.FIX] if is_behind else [])
        self.files, self.reason = list(files), reason


def tip_of(git: Git, branch: str) -> str:
    ref = f"refs/heads/{branch}"
    if "\0" in branch or not (tip := git.maybe("show-ref", "--verify", "-s", ref)):
        raise MergeRefusedError(f'There is no branch "{branch}". Choose another target.')
    return tip


@dataclass(frozen=True)
class FastForward:
    git: Git
    target: str
    old: str
    new: str
    dirty_commits: Sequence[str] = ()  # A file that equals its copy in one counts as clean.

    def check(self) -> None:
        """Refuse now what `land` would refuse, before minutes go into checks."""
        if self.new != self.old and (checkout := self._checkout()):
            self._clean_copies(checkout)

    def land(self) -> None:
        if self.new == self.old:
            return
        ref = f"refs/heads/{self.target}"
        if self.git.commit_of(ref) != self.old:
            moved = f"{self.target} moved during the merge. Merge again."
            raise MergeRefusedError(moved, reason="moved")
        try:
            if checkout := self._checkout():
                self._fast_forward(checkout)
            else:
                self.git.raw("update-ref", "-m", "forkyard: merge", ref, self.new, self.old)
        except (GitError, OSError) as error:
            # A post-merge hook can fail after the branch has moved.
            if not self.has_landed():
                said = (
                    f"Git says: {error.detail}" if isinstance(error, GitError) else explain(error)
                )
                raise MergeRefusedError(f"Nothing was merged. {said}{self.undo()}") from None
        self.tidy_up()

    def has_landed(self) -> bool:
        return self.git.is_ancestor(self.new, f"refs/heads/{self.target}")

    def end_git(self) -> None:
        """The git of a Forkyard that was killed goes on, in a session of its own."""
        if checkout := self._holder():
            checkout.git.host.end_processes()

    def undo(self) -> str:
        """Returns a sentence that names the files that could not be put back, if any."""
        if not (checkout := self._holder()):
            return ""
        backup = Backup(checkout, differences(self.git, self.old, self.new))
        # If the user has committed since, the files are theirs.
        left = backup.restore(self.target) if checkout.git.commit_of("HEAD") == self.old else []
        backup.discard()
        if not left:
            return ""
        return f"\nLeft alone, as they do not hold what the merge wrote: {listing(left, 50)}."

    def tidy_up(self) -> None:
        if checkout := self._holder():
            Backup(checkout, ()).discard()

    def _holder(self) -> Checkout | None:
        """The checkout that has the target."""
        for worktree in list_worktrees(self.git):
            if worktree.branch == self.target and os.path.isdir(worktree.path):
                if os.path.isfile(f"{worktree.path}/HEAD") and not os.path.exists(
                    f"{worktree.path}/.git"
                ):
                    raise MergeRefusedError(
                        f"{self.target} is checked out in a folder that git does not know. "
                        "Open that folder as the project."
                    )
                host = LocalHost(f"merge-{self.new}", Path(worktree.path))
                return Checkout(Git(worktree.path, host), LocalFiles())
        return None

    def _checkout(self) -> Checkout | None:
        """Like _holder, but it refuses while the user has git work to finish."""
        if checkout := self._holder():
            _refuse_if_unfinished(checkout)
            return checkout
        for worktree in list_worktrees(self.git):
            if not worktree.branch and os.path.isdir(worktree.path):
                self._refuse_if_busy(Checkout(Git(worktree.path), LocalFiles()))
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
        if any(entry.staged == "U" for entry in entries):
            raise MergeRefusedError(f"{checkout.path} has unresolved conflicts. Finish that first.")
        if edited and self.dirty_commits:
            with checkout.index_copy() as index:
                stage_files(index, [e for e in entries if e.path in edited])
                tree = index.tree()
            for commit in self.dirty_commits:
                copies |= edited.difference(self.git.changed_paths(commit, tree))
            # A third version that is only staged would be lost.
            copies -= {e.path for e in entries if e.staged not in ".?" and e.unstaged != "."}
        arriving = (change.path for change in changes if not change.old)
        blocked = {name for path in arriving if (name := _file_at(checkout.path, path))}
        # Where case is ignored, foo.js is there for as long as Foo.js is.
        ignores_case = checkout.git.maybe("config", "--type=bool", "core.ignorecase") == "true"
        fold = str.casefold if ignores_case else str
        tracked = {fold(change.path) for change in changes if change.old}
        blocked = {name for name in blocked if fold(name) not in tracked}
        if in_the_way := sorted((edited | blocked) - copies):
            raise MergeRefusedError(
                f"The merge would overwrite uncommitted files in {checkout.path}: "
                f"{listing(in_the_way)}. Nothing was merged. Commit, stash or move them first.",
                in_the_way,
                reason="uncommitted",
            )
        return sorted(copies)

    def _fast_forward(self, checkout: Checkout) -> None:
        copies = self._clean_copies(checkout)
        changes = differences(self.git, self.old, self.new)
        _require_disk_space(checkout, changes)
        Backup(checkout, changes).save()
        if copies:
            _restore(checkout.git, self.new, copies)
        checkout.git.raw("merge", *_FAST_FORWARD, self.new)


def _refuse_if_unfinished(checkout: Checkout) -> None:
    folder = Path(checkout.git_folder)
    for name, operation in _OPERATIONS.items():
        # With reftable, some of these are refs and no files.
        is_ref = name.endswith("_HEAD") and (folder / "reftable").exists()
        if (folder / name).exists() or (is_ref and checkout.git.commit_of(name)):
            raise MergeRefusedError(
                f"A {operation} is under way in {checkout.path}. Finish or abort that first."
            )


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


def _require_disk_space(checkout: Checkout, changes: Sequence[Difference]) -> None:
    """Room for the new files and a copy of the old. On a full disk, git leaves files cut short."""
    entries = (entry for change in changes for entry in (change.old, change.new) if entry)
    blobs = "".join(f"{entry.split()[1]}\n" for entry in entries)
    sizes = checkout.git.text("cat-file", "--batch-check=%(objectsize)", stdin=blobs.encode())
    needed = _SPARE_BYTES + sum(int(n) + _DISK_BLOCK for n in sizes.splitlines() if n.isdigit())
    with suppress(OSError):  # Git writes a whole new index beside the old one.
        needed += 2 * Path(checkout.git_folder, "index").stat().st_size
    disk = shutil.disk_usage(checkout.path)
    if disk.total and disk.free < needed:  # Some network disks report no size.
        raise ForkyardError(
            f"Nothing was merged: the disk that holds {checkout.path} is too full. "
            f"Free {byte_size(needed)}, then merge again."
        )
