"""Keeping a fork's files and HEAD, and putting them back later."""

from forkyard.forks.events import ForkUpdated
from forkyard.forks.freeze.freeze import peek, reset_files
from forkyard.forks.records import Fork
from forkyard.forks.workspace import Workspace
from forkyard.ledger.store import Ledger


def keep_state(ledger: Ledger, fork: Fork, base: str) -> tuple[str, str | None]:
    """The fork's tree, and its HEAD unless that is the base. Both get a ref."""
    workspace, tree = Workspace(fork), peek(ledger, fork)
    if tree != fork.frozen_tree:
        workspace.keep(tree)
    if (head := workspace.git.commit_of("HEAD")) in (None, base):
        return tree, None
    workspace.keep(head)
    return tree, head


def restore_state(ledger: Ledger, fork: Fork, tree: str, head: str | None, base: str) -> None:
    """HEAD goes back too, or `git log` would show the agent its dropped commits."""
    workspace = Workspace(fork)
    git, head = workspace.git, head or base
    for commit in {head, base}:
        workspace.provider.send(fork, commit)
    reset_files(ledger, fork, workspace.source.text("rev-parse", tree))
    if git.commit_of("HEAD") != head:
        # An agent may have checked out one of the user's branches, which must not move.
        detach = () if git.current_branch() == fork.branch else ("--no-deref",)
        git.raw("update-ref", *detach, "-m", "Rewind", "HEAD", head)
    if base != fork.base_commit:
        ledger.append(ForkUpdated(base_commit=base), fork.id)
