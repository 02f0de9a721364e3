"""Giving a fork a newer base."""

from dataclasses import dataclass, replace

from forkyard.forks.events import ForkUpdated
from forkyard.forks.freeze.freeze import freeze, reset_files
from forkyard.forks.git import worktrees
from forkyard.forks.git.checkout import differences
from forkyard.forks.git.commits import (
    MergedTree,
    apply_change,
    commit_tree,
    merge_trees,
    own_commit,
    stand_in,
)
from forkyard.forks.merge.fast_forward import tip_of
from forkyard.forks.records import Fork
from forkyard.forks.workspace import Workspace
from forkyard.ledger.store import Ledger
from forkyard.projects.repository import Repository


@dataclass(frozen=True)
class Update:
    before: str  # The fork's tree before the update.
    after: str  # Its tree once the update is written.
    base_commit: str
    conflicts: list[str]
    carried: bool  # The base is a commit on top of the target's.


def plan_update(
    ledger: Ledger, fork: Fork, base: str, target: str, carry_from: str | None = None
) -> Update:
    """Work out the fork's change on top of the branch `target`, without writing any file.

    What lies between `carry_from` and `base` stays below the change, unless it conflicts.
    """
    workspace = Workspace(fork)
    git = workspace.source
    onto = tip = tip_of(git, target)
    if carry_from:
        below = apply_change(git, carry_from, base, tip)
        if below.conflicts:
            base = carry_from
        elif below.tree != git.tree_of(tip):
            onto = commit_tree(git, below.tree, [tip], Repository(git.folder).message(base))
    before = freeze(ledger, fork)
    ours = stand_in(git, before, base)
    if git.is_ancestor(base, onto):
        # Git labels conflict markers with the names that it is given.
        theirs = target if onto == git.commit_of(target) and target[0] != "-" else onto
    else:
        theirs = stand_in(git, f"{onto}^{{tree}}", base)
    merged = merge_trees(git, ours, theirs)
    workspace.keep(onto)
    workspace.keep(merged.tree)
    return Update(before, merged.tree, onto, merged.conflicts, onto != tip)


def plan_intake(
    ledger: Ledger, fork: Fork, base: str, known: str, head: str, tip: str, with_target: bool
) -> Update:
    """Work out the fork's files with what a remote branch gained from `known` to `head`.

    The base becomes a commit of the remote's target, and with `with_target` its `tip`.
    """
    workspace = Workspace(fork)
    git = workspace.source
    tree = before = freeze(ledger, fork)
    old, new = (git.text("merge-base", each, tip) for each in (known, head))
    conflicts: list[str] = []

    def take(merged: MergedTree) -> str:
        conflicts.extend(merged.conflicts)
        return merged.tree

    if not git.is_ancestor(base, tip):
        if not git.is_ancestor(base, known):  # It was pushed without the commits below it.
            tree = take(apply_change(git, base, tree, old))
        base = old
    if head != known:
        tree = take(apply_change(git, known, head, stand_in(git, tree, base)))
        base = new if base == old or not git.is_ancestor(new, base) else base
    if with_target:
        tree, base = take(merge_trees(git, stand_in(git, tree, base), tip)), tip
    workspace.keep(base)
    workspace.keep(tree)
    return Update(before, tree, base, [*dict.fromkeys(conflicts)], carried=False)


def write_update(
    ledger: Ledger, fork: Fork, base: str, target: str, new_base: str, tree: str
) -> None:
    workspace = Workspace(fork)
    workspace.provider.send(fork, new_base)
    _move_head(workspace, base, new_base, target)
    reset_files(ledger, fork, tree)
    ledger.append(ForkUpdated(base_commit=new_base), fork.id)


def tree_to_finish(ledger: Ledger, fork: Fork, before: str, after: str) -> str | None:
    """The tree that completes an interrupted update, or None if no file shows that it began.

    If the user has edited files since, that is the fork's current tree, so the edits are kept.
    """
    git, now = Workspace(fork).source, freeze(ledger, fork)
    planned, since_before, since_after = (
        {each.path for each in differences(git, old, new)}
        for old, new in ((before, after), (before, now), (after, now))
    )
    if planned <= since_after:
        return None
    return now if since_before & since_after else after


def catch_up(ledger: Ledger, fork: Fork) -> Fork:
    """Before a new run in a used fork: what its target has already is no part of the change."""
    workspace = Workspace(fork)
    git, base = workspace.source, fork.base_commit
    if not (tip := git.commit_of(f"refs/heads/{fork.target}") if fork.target else None):
        return fork
    is_merged = bool(fork.merged_commit and git.is_ancestor(fork.merged_commit, tip))
    reviewed = fork.reviewed_commit or fork.merged_commit
    if is_merged and reviewed and git.is_ancestor(base, reviewed):
        base = reviewed
    # The user may have rebased it, or merged into it.
    if head := None if fork.is_resting else worktrees.recorded_head(workspace):
        workspace.provider.bring_home(fork, head)
        common = git.maybe("merge-base", head, tip)
        older = filter(None, (base, fork.merged_commit if base == reviewed else None))
        if common and any(git.is_ancestor(commit, common) for commit in older):
            base = common
    if base == fork.base_commit:
        return fork
    workspace.provider.send(fork, base)
    workspace.keep(base)
    ledger.append(ForkUpdated(base_commit=base), fork.id)
    return replace(fork, base_commit=base)


def _move_head(workspace: Workspace, base: str, target_commit: str, target: str) -> None:
    """Move HEAD, so that git shows the fork's own change. Its commits stay in its history."""
    git, head = workspace.git, workspace.git.commit_of("HEAD")
    if not head or git.is_ancestor(target_commit, head):
        return
    new = target_commit
    if not git.is_ancestor(head, target_commit):
        tree = apply_change(git, base, head, target_commit).tree
        new = own_commit(git, tree, [head, target_commit], f"Update from {target}")
    # An agent may have checked out one of the user's branches, which must not move.
    detach = () if git.current_branch() == workspace.fork.branch else ("--no-deref",)
    git.raw("update-ref", *detach, "-m", f"Update from {target}", "HEAD", new, head)
