"""What a fork holds, in numbers. These take git calls, so they are worked out on demand."""

from dataclasses import dataclass

from forkyard.forks.freeze.freeze import peek
from forkyard.forks.git.commits import apply_change
from forkyard.forks.records import Fork
from forkyard.forks.workspace import Workspace
from forkyard.hosts.git import PLAIN_DIFF, Git, GitError
from forkyard.ledger.store import Ledger


@dataclass(frozen=True)
class Summary:
    tree: str
    changed_files: int
    ahead: int | None  # Commits, against its target. None if that is not known.
    behind: int | None
    is_merged: bool  # It has a change, and its target has all of it.


def summarise(ledger: Ledger, fork: Fork) -> Summary:
    """A summary of the fork's files as they are now."""
    workspace = Workspace(fork)
    tree, head = peek(ledger, fork), None if fork.is_resting else workspace.git.commit_of("HEAD")
    if head:
        workspace.provider.bring_home(fork, head)
    return summary_of(fork, tree, head)


def summary_of(fork: Fork, tree: str, head: str | None = None) -> Summary:
    """A summary of a tree that the source has. It does not reach the fork's host."""
    source = Workspace(fork).source
    listed = ("-r", "-z", "--name-only", *PLAIN_DIFF)  # As in the diff, a rename is one file.
    changed = len(source.fields("diff-tree", *listed, fork.base_commit, tree))
    if not (tip := source.commit_of(f"refs/heads/{fork.target}") if fork.target else None):
        return Summary(tree, changed, None, None, False)
    ahead = behind = None
    if head:
        counts = source.text("rev-list", "--left-right", "--count", f"{head}...{tip}", "--")
        ahead, behind = map(int, counts.split())
    is_merged = bool(changed or fork.merged_tree) and _is_merged(source, fork, tree, head, tip)
    return Summary(tree, changed, ahead, behind, is_merged)


def size_of(fork: Fork) -> int | None:
    """Bytes on disk. Blocks that a clone shares with the source count too."""
    workspace = Workspace(fork)
    return None if fork.is_resting else workspace.files.size(workspace.path)


def _is_merged(git: Git, fork: Fork, tree: str, head: str | None, tip: str) -> bool:
    if tip == fork.base_commit and not fork.merged_tree:
        return False
    # The user may have undone the merge since.
    if fork.merged_commit and tree == fork.merged_tree and git.is_ancestor(fork.merged_commit, tip):
        return True
    if head and git.is_ancestor(head, tip) and git.tree_of(head) == tree:
        return True
    # Merged some other way, such as a squashed pull request: merging again would change nothing.
    try:
        again = apply_change(git, fork.base_commit, tree, tip)
    except GitError:  # The base is gone.
        return False
    return not again.conflicts and again.tree == git.tree_of(tip)
