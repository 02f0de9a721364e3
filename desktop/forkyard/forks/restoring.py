"""Bringing back a fork that was removed, or whose folder was lost.

It is built beside its place and moved there in one step, so a kill leaves no half of a fork.
"""

from dataclasses import replace

from sqlalchemy import select

from forkyard.forks import worktrees
from forkyard.forks.events import ForkRestored, ForkWarned
from forkyard.forks.locking import fork_lock
from forkyard.forks.providers.interface import Progress, no_progress
from forkyard.forks.records import Fork, get_fork
from forkyard.forks.site import Site
from forkyard.forks.snapshots import read_manifest, unpack_snapshot
from forkyard.forks.tables import snapshots
from forkyard.ledger.envelope import USER
from forkyard.ledger.store import Ledger
from forkyard.system.errors import ForkyardError

ASIDE, INCOMING = "removing", "restoring"


def restore_fork(ledger: Ledger, fork: Fork, progress: Progress = no_progress) -> Fork:
    with fork_lock(fork):
        with ledger.read() as db:
            fork = get_fork(db, fork.id)
        if fork.status == "active" and Site(fork).is_marked():
            raise ForkyardError(f'The fork "{fork.name}" was not removed. It is at {fork.path}.')
        return rebuild(ledger, fork, progress)


def rebuild(ledger: Ledger, fork: Fork, progress: Progress = no_progress) -> Fork:
    """For a caller that holds the fork's lock."""
    site = Site(fork)
    undo_unfinished_removal(site)
    warnings = []
    if site.is_marked():  # Its folder came back, or an earlier try was killed at the very end.
        worktrees.reconnect(site)
    elif site.files.names_in(site.path):
        raise ForkyardError(f"There are other files at {fork.path}. Move them away first.")
    else:
        warnings = _build(ledger, site, progress)
    with ledger.write(durable=True) as tx:
        tx.append(ForkRestored(), fork.id, actor=USER)
        if warnings:
            tx.append(ForkWarned(warnings=warnings), fork.id)
        return get_fork(tx.db, fork.id)


def undo_unfinished_removal(site: Site) -> None:
    """Put back a folder that was moved aside by a removal that then failed or was killed."""
    aside = site.beside(ASIDE)
    if site.fork.status != "removed" and site.files.exists(aside):
        if site.files.names_in(site.path):
            raise ForkyardError(
                f"The fork's files are in {aside}, but there are others at {site.path}. "
                "Move those away, then try again."
            )
        site.files.delete(site.path)
        site.files.rename(aside, site.path)


def _build(ledger: Ledger, site: Site, progress: Progress) -> list[str]:
    fork = site.fork
    progress("Restoring files")
    if last_head := worktrees.recorded_head(site):
        site.keep(last_head)
    incoming = Site(fork, site.beside(INCOMING))
    for leftover in (Site(fork, site.beside(ASIDE)), site, incoming):
        worktrees.discard(leftover)
    try:
        # Commits made in a lost fork after its files were last saved are its newest state.
        is_lost = fork.status != "removed"
        newer = bool(is_lost and last_head and _commit_time(site, last_head) > fork.saved_at)
        if not newer and (commit := _latest_snapshot(ledger, site)):
            warnings = _from_snapshot(incoming, commit)
            if is_lost:
                warnings.append("Rebuilt from its last snapshot: any later edits were not saved.")
        else:
            warnings = _from_commits(incoming, last_head, None if newer else fork.frozen_tree)
        warnings += site.provider.furnish(replace(fork, path=incoming.path), progress)
    except BaseException:
        worktrees.discard(incoming)
        raise
    worktrees.move(incoming, site.path)
    return warnings


def _commit_time(site: Site, commit: str) -> int:
    return int(site.source.text("rev-list", "-n1", "--timestamp", commit, "--").split()[0])


def _latest_snapshot(ledger: Ledger, site: Site) -> str | None:
    if not site.fork.snapshot_is_latest:
        return None
    with ledger.read() as db:
        this = snapshots.c.id == site.fork.snapshot_id
        commit: str = db.execute(select(snapshots.c.commit_id).where(this)).scalar_one()
    if not site.source.commit_of(commit):
        raise ForkyardError(
            f"The snapshot {commit} is no longer in {site.fork.source}. Was the project cloned "
            "anew? Fetch refs/forkyard/* from the old repository, then try again."
        )
    return commit


def _from_snapshot(site: Site, commit: str) -> list[str]:
    fork, manifest = site.fork, read_manifest(site, commit)
    site.provider.send(fork, commit)
    worktrees.add_empty(site, manifest.head or fork.base_commit)
    _create_if_absent(site, fork.branch, manifest.branch_tip)
    warnings = _check_out(site, manifest.checked_out, manifest.head)
    unpack_snapshot(site, commit, manifest)
    return warnings


def _from_commits(site: Site, last_head: str | None, frozen_tree: str | None) -> list[str]:
    fork = site.fork
    branch_tip = site.provider.repository(fork).commit_of(f"refs/heads/{fork.branch}")
    head = last_head or branch_tip or fork.base_commit
    worktrees.add_empty(site, head)
    warnings = _check_out(site, fork.branch, head)
    if frozen_tree:
        site.provider.send(fork, frozen_tree)
    site.git.raw("read-tree", "--reset", "-u", "--no-recurse-submodules", frozen_tree or head)
    origin = "last frozen files" if frozen_tree else "last commit"
    return [f"Rebuilt from its {origin}: any later edits were not saved.", *warnings]


def _create_if_absent(site: Site, branch: str, commit: str | None) -> None:
    if commit:
        site.git.attempt("update-ref", f"refs/heads/{branch}", commit, "")


def _check_out(site: Site, branch: str | None, head: str | None) -> list[str]:
    """Attach HEAD to the branch, unless that has been put to other use since."""
    if not branch:
        return []
    _create_if_absent(site, branch, head)
    in_use = any(worktree.branch == branch for worktree in worktrees.list_worktrees(site.git))
    if in_use or site.git.commit_of(f"refs/heads/{branch}") != head:
        return [f'The branch "{branch}" has moved or is checked out, so HEAD is detached.']
    site.git.raw("symbolic-ref", "HEAD", f"refs/heads/{branch}")
    return []
