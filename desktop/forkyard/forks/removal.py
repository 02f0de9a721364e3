"""Removing a fork. The rules are here, so that the window and the command line cannot differ.

The steps are: save a snapshot, move the folder aside in one step, record the removal, delete.
Killed before the record, the fork is put back whole; killed after it, the snapshot has it all.
"""

from dataclasses import dataclass
from pathlib import Path

from forkyard.forks import dev_server, worktrees
from forkyard.forks.access import current
from forkyard.forks.contents import Contents, contents_of, nested_with_work
from forkyard.forks.events import ForkRemoved
from forkyard.forks.locking import fork_lock
from forkyard.forks.providers.interface import Progress, no_progress
from forkyard.forks.providers.worktree import not_ours
from forkyard.forks.records import Fork
from forkyard.forks.restoring import ASIDE, undo_unfinished_removal
from forkyard.forks.site import Site
from forkyard.forks.snapshots import save_snapshot
from forkyard.forks.strangers import strangers_in
from forkyard.ledger.envelope import USER
from forkyard.ledger.store import Ledger
from forkyard.system.errors import ForkyardError, explain
from forkyard.system.text import listing, plural


class FolderNotDeletedError(ForkyardError):
    """The fork is removed and can be restored, but some of its files are still on disk."""


@dataclass(frozen=True)
class Preview:
    is_missing: bool
    uncommitted: int
    unmerged_commits: int
    not_kept: list[str]  # Ignored files, and nested repositories that a remote has.
    strangers: list[str]

    def lines(self) -> list[str]:
        commits = plural(self.unmerged_commits, "unmerged commit")
        if self.is_missing:
            return [f"Its folder is already gone. Its branch has {commits}; they stay."]
        files = plural(self.uncommitted, "uncommitted file")
        lines = [f"{files} and {commits}. A snapshot keeps these, for Restore."]
        if self.not_kept:
            lines.append(f"Not kept: {listing(self.not_kept, 12)}")
        if self.strangers:
            lines.append(f"Still working there, and left running: {listing(self.strangers, 5)}.")
        return lines


def confirms(fork: Fork, typed: str) -> bool:
    return typed == fork.path


def preview_removal(ledger: Ledger, fork: Fork) -> Preview:
    """What would go. Raises if the removal would be refused, whatever is typed."""
    with fork_lock(fork):
        site = Site(current(ledger, fork))
        if site.fork.status == "removed":
            raise ForkyardError(f'The fork "{fork.name}" is already removed.')
        undo_unfinished_removal(site)
    # Not under the lock: this can take seconds, and a run may be about to start there.
    contents = _removable_contents(site)
    unmerged = _unmerged_commits(site)
    if contents is None:
        return Preview(True, 0, unmerged, [], [])
    return Preview(
        is_missing=False,
        uncommitted=len({entry.path for entry in site.status()}),
        unmerged_commits=unmerged,
        not_kept=sorted([*contents.ignored, *(f"{path}/" for path in contents.nested)]),
        strangers=strangers_in(Path(fork.path), fork.id) if site.provider.is_local else [],
    )


def remove_fork(ledger: Ledger, fork: Fork, confirm: str, progress: Progress = no_progress) -> Fork:
    """`confirm` is what the user typed or pasted: the fork's exact path, or nothing happens."""
    if not confirms(fork, confirm):
        raise ForkyardError(f"That is not the fork's path, so nothing was removed: {fork.path}")
    with fork_lock(fork):
        return remove_locked(ledger, fork, progress)


def remove_locked(ledger: Ledger, fork: Fork, progress: Progress) -> Fork:
    """For a caller that holds the fork's lock, and has the user's confirmation."""
    site = Site(current(ledger, fork))
    if site.fork.status != "removed":
        undo_unfinished_removal(site)
        is_there = _removable_contents(site) is not None
        progress("Ending its processes")
        dev_server.stop(fork)
        site.host.end_processes()
        if is_there:
            progress("Saving a snapshot")
            _set_aside(ledger, site, progress)
        elif head := worktrees.recorded_head(site):
            site.keep(head)
        ledger.append(ForkRemoved(), fork.id, actor=USER, durable=True)
    elif not site.files.exists(site.beside(ASIDE)):
        raise ForkyardError(f'The fork "{fork.name}" is already removed.')
    delete_remains(site)
    return current(ledger, fork)


def delete_remains(site: Site) -> None:
    """Delete what is left of a fork that is recorded as removed."""
    worktrees.forget(site)
    tip = site.provider.repository(site.fork).commit_of(f"refs/heads/{site.fork.branch}")
    if tip and not _unmerged_commits(site):
        worktrees.delete_branch(site, tip)
    try:
        site.provider.clear_away(site.fork)
        site.files.delete(site.beside(ASIDE))
    except (OSError, ForkyardError) as error:
        raise FolderNotDeletedError(
            f"The fork is saved and removed, but the folder {site.beside(ASIDE)} could not be "
            f"deleted ({explain(error)}). Clean up tries again; you can also delete it yourself."
        ) from None


def _removable_contents(site: Site) -> Contents | None:
    """None if the folder is gone."""
    site.provider.check_deletable(site.fork)
    site.source.raw("rev-parse", "--git-dir")  # With no source, there is nowhere to save to.
    if not site.files.exists(site.path):
        return None
    if not site.is_marked():
        raise not_ours(site.fork)
    contents = contents_of(site, site.path, site.ignored())
    if unsaved := nested_with_work(site, contents):
        raise ForkyardError(
            f"A snapshot cannot hold the edits or unpushed commits in {listing(unsaved)}, as that "
            "is a repository of its own. Push, move or delete them, then remove the fork."
        )
    return contents


def _set_aside(ledger: Ledger, site: Site, progress: Progress) -> None:
    aside = site.beside(ASIDE)
    try:
        snapshot = save_snapshot(ledger, site)
    except (OSError, ForkyardError) as error:
        raise ForkyardError(f"Nothing was removed: the snapshot failed. {explain(error)}") from None
    progress("Deleting the folder")
    try:
        site.files.rename(site.path, aside)
    except OSError as error:
        raise ForkyardError(
            f"The folder {site.path} could not be deleted ({error.strerror}), so the fork stays. "
            "Close the programs that use it, then try again."
        ) from None
    try:
        # An editor may have saved a file since the snapshot. It no longer can.
        if not snapshot.matches(site, aside):
            raise ForkyardError(
                "Nothing was removed: files changed while the snapshot was being saved. "
                "Stop the program that writes to the fork, then try again."
            )
    except BaseException:
        undo_unfinished_removal(site)
        raise


def _unmerged_commits(site: Site) -> int:
    fork = site.fork
    branch_tip = site.provider.repository(fork).commit_of(f"refs/heads/{fork.branch}")
    tips = [tip for tip in (worktrees.recorded_head(site), branch_tip) if tip]
    for tip in tips:
        site.provider.bring_home(fork, tip)
    targets = [f"refs/heads/{name}" for name in (fork.source_branch, fork.merged_into) if name]
    known = ("--not", fork.base_commit, *targets)
    return int(site.source.text("rev-list", "--count", "--ignore-missing", *tips, *known, "--"))
