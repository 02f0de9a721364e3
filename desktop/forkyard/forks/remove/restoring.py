"""Bringing back a fork that was removed, or whose folder was lost.

It is built beside its place and moved there in one step, so a kill leaves no half of a fork.
"""

from dataclasses import replace

from sqlalchemy import select

from forkyard.forks.events import ForkRestored, ForkWarned
from forkyard.forks.git import worktrees
from forkyard.forks.git.relinking import link_again
from forkyard.forks.git.submodules import check_out_submodules
from forkyard.forks.locking import fork_lock
from forkyard.forks.providers.interface import Progress, no_progress
from forkyard.forks.records import Fork, get_fork
from forkyard.forks.remove.snapshots import read_manifest, unpack_snapshot
from forkyard.forks.tables import snapshots
from forkyard.forks.workspace import Workspace
from forkyard.ledger.envelope import USER
from forkyard.ledger.store import Ledger
from forkyard.system.errors import ForkyardError

ASIDE, INCOMING = "removing", "restoring"


def restore_fork(ledger: Ledger, fork: Fork, progress: Progress = no_progress) -> Fork:
    with fork_lock(fork):
        with ledger.read() as db:
            fork = get_fork(db, fork.id)
        if fork.is_resting and fork.status != "active":  # It is rebuilt when it is next used.
            ledger.append(ForkRestored(), fork.id, actor=USER, durable=True)
            return replace(fork, status="active", is_set_up=False)
        if fork.status == "active" and (fork.is_resting or Workspace(fork).is_marked()):
            raise ForkyardError(f'The fork "{fork.name}" was not removed. It is at {fork.path}.')
        return rebuild(ledger, fork, progress)


def rebuild(
    ledger: Ledger, fork: Fork, progress: Progress = no_progress, *, has_lost_work: bool = True
) -> Fork:
    """For a caller that holds the fork's lock."""
    workspace = Workspace(fork)
    undo_unfinished_removal(workspace)
    warnings = []
    if workspace.is_marked():  # Its folder came back, or an earlier try was killed at the very end.
        worktrees.reconnect(workspace)
    elif note := link_again(workspace):
        warnings = [note]
    elif workspace.files.names_in(workspace.path):
        raise ForkyardError(f"There are other files at {fork.path}. Move them away first.")
    else:
        warnings = _build(ledger, workspace, progress, has_lost_work)
    with ledger.write(durable=True) as tx:
        tx.append(ForkRestored(), fork.id, actor=USER)
        if warnings:
            tx.append(ForkWarned(warnings=warnings), fork.id)
        return get_fork(tx.db, fork.id)


def undo_unfinished_removal(workspace: Workspace) -> None:
    """Put back a folder that was moved aside by a removal that then failed or was killed."""
    aside = workspace.beside(ASIDE)
    if workspace.fork.status != "removed" and workspace.files.exists(aside):
        if workspace.files.names_in(workspace.path):
            raise ForkyardError(
                f"The fork's files are in {aside}, but there are others at {workspace.path}. "
                "Move those away, then try again."
            )
        workspace.files.delete(workspace.path)
        workspace.files.rename(aside, workspace.path)


def _build(
    ledger: Ledger, workspace: Workspace, progress: Progress, has_lost_work: bool
) -> list[str]:
    fork = workspace.fork
    progress("Restoring files")
    if last_head := worktrees.recorded_head(workspace):
        workspace.keep(last_head)
    incoming = Workspace(fork, workspace.beside(INCOMING))
    for leftover in (Workspace(fork, workspace.beside(ASIDE)), workspace, incoming):
        worktrees.discard(leftover)
    try:
        # Commits made in a lost fork after its files were last saved are its newest state.
        is_lost = fork.status != "removed"
        newer = bool(is_lost and last_head and _commit_time(workspace, last_head) > fork.saved_at)
        if not newer and (commit := _latest_snapshot(ledger, workspace)):
            warnings = _from_snapshot(incoming, commit)
            if is_lost and has_lost_work:
                warnings.append("Rebuilt from its last snapshot: any later edits were not saved.")
        else:
            warnings = _from_commits(incoming, last_head, None if newer else fork.frozen_tree)
        warnings += workspace.provider.furnish(replace(fork, path=incoming.path), progress)
    except BaseException:
        worktrees.discard(incoming)
        raise
    worktrees.move(incoming, workspace.path)
    return [*warnings, *check_out_submodules(Workspace(fork))]  # Git cannot move these.


def _commit_time(workspace: Workspace, commit: str) -> int:
    return int(workspace.source.text("rev-list", "-n1", "--timestamp", commit, "--").split()[0])


def _latest_snapshot(ledger: Ledger, workspace: Workspace) -> str | None:
    if not workspace.fork.snapshot_is_latest:
        return None
    with ledger.read() as db:
        this = snapshots.c.id == workspace.fork.snapshot_id
        commit: str = db.execute(select(snapshots.c.commit_id).where(this)).scalar_one()
    if not workspace.source.commit_of(commit):
        raise ForkyardError(
            f"The snapshot {commit} is no longer in {workspace.fork.source}. "
            "Was the project cloned "
            "anew? Fetch refs/forkyard/* from the old repository, then try again."
        )
    return commit


def _from_snapshot(workspace: Workspace, commit: str) -> list[str]:
    fork, manifest = workspace.fork, read_manifest(workspace, commit)
    workspace.provider.send(fork, commit)
    worktrees.add_empty(workspace, manifest.head or fork.base_commit)
    _create_if_absent(workspace, fork.branch, manifest.branch_tip)
    warnings = _check_out(workspace, manifest.checked_out, manifest.head)
    unpack_snapshot(workspace, commit, manifest)
    if warnings and manifest.head:  # With reftable, the snapshot brought its own HEAD back.
        workspace.git.raw("update-ref", "--no-deref", "HEAD", manifest.head)
    return warnings


def _from_commits(
    workspace: Workspace, last_head: str | None, frozen_tree: str | None
) -> list[str]:
    fork = workspace.fork
    branch_tip = workspace.provider.repository(fork).commit_of(f"refs/heads/{fork.branch}")
    head = last_head or branch_tip or fork.base_commit
    worktrees.add_empty(workspace, head)
    warnings = _check_out(workspace, fork.branch, head)
    if frozen_tree:
        workspace.provider.send(fork, frozen_tree)
    workspace.git.raw("read-tree", "--reset", "-u", "--no-recurse-submodules", frozen_tree or head)
    origin = "last frozen files" if frozen_tree else "last commit"
    return [f"Rebuilt from its {origin}: any later edits were not saved.", *warnings]


def _create_if_absent(workspace: Workspace, branch: str, commit: str | None) -> None:
    if commit:
        workspace.git.attempt("update-ref", f"refs/heads/{branch}", commit, "")


def _check_out(workspace: Workspace, branch: str | None, head: str | None) -> list[str]:
    """Attach HEAD to the branch, unless that has been put to other use since."""
    if not branch:
        return []
    _create_if_absent(workspace, branch, head)
    in_use = any(worktree.branch == branch for worktree in worktrees.list_worktrees(workspace.git))
    if in_use or workspace.git.commit_of(f"refs/heads/{branch}") != head:
        return [f'The branch "{branch}" has moved or is checked out, so HEAD is detached.']
    workspace.git.raw("symbolic-ref", "HEAD", f"refs/heads/{branch}")
    return []
