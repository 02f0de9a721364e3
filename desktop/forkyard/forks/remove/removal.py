"""Removing a fork. The rules are here, so that the window and the command line cannot differ.

The steps are: save a snapshot, move the folder aside in one step, record the removal, delete.
Killed before the record, the fork is put back whole; killed after it, the snapshot has it all.
"""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from forkyard.forks import dev_server
from forkyard.forks.access import current
from forkyard.forks.events import ForkRemoved
from forkyard.forks.git import worktrees
from forkyard.forks.locking import fork_lock
from forkyard.forks.providers.interface import Progress, no_progress
from forkyard.forks.providers.worktree import not_ours
from forkyard.forks.records import Fork
from forkyard.forks.remove.contents import Contents, contents_of, nested_with_work
from forkyard.forks.remove.restoring import ASIDE, undo_unfinished_removal
from forkyard.forks.remove.snapshots import save_snapshot
from forkyard.forks.resting import put_to_rest
from forkyard.forks.summary import summarise
from forkyard.forks.workspace import Workspace
from forkyard.ledger.envelope import USER
from forkyard.ledger.store import Ledger
from forkyard.system.environment import FORK_VARIABLE
from forkyard.system.errors import ForkyardError, explain
from forkyard.system.processes import working_in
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
    is_resting: bool = False
    has_unmerged_work: bool = True

    def lines(self) -> list[str]:
        if self.is_resting:
            return ["Its machine is stopped. Its volume goes, and its snapshot stays, for Restore."]
        commits = plural(self.unmerged_commits, "unmerged commit")
        if self.is_missing:
            return [f"Its folder is already gone. Its branch has {commits}; they stay."]
        files = plural(self.uncommitted, "uncommitted file")
        lines = [f"{files} and {commits}. A snapshot keeps these, for Restore."]
        if not self.has_unmerged_work:
            lines = ["It holds nothing that is not merged. Restore can bring it back."]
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
        workspace = Workspace(current(ledger, fork))
        if workspace.fork.status == "removed":
            raise ForkyardError(f'The fork "{fork.name}" is already removed.')
        if put_to_rest(ledger, fork).is_resting:
            has_work = _has_unmerged_work(ledger, fork)
            return Preview(False, 0, 0, [], [], is_resting=True, has_unmerged_work=has_work)
        undo_unfinished_removal(workspace)
    # Not under the lock: this can take seconds, and a run may be about to start there.
    contents = _removable_contents(workspace)
    unmerged = _unmerged_commits(workspace)
    if contents is None:
        return Preview(True, 0, unmerged, [], [], has_unmerged_work=bool(unmerged))
    return Preview(
        is_missing=False,
        uncommitted=len({entry.path for entry in workspace.status()}),
        unmerged_commits=unmerged,
        not_kept=contents.not_kept,
        strangers=foreign_processes_in(Path(fork.path), fork.id)
        if workspace.provider.shares_files
        else [],
        has_unmerged_work=_has_unmerged_work(ledger, fork, unmerged),
    )


def _has_unmerged_work(ledger: Ledger, fork: Fork, unmerged_commits: int = 0) -> bool:
    """A merge squashes, so a merged fork can still have commits and edits of its own."""
    summary = summarise(ledger, current(ledger, fork))
    return not summary.is_merged and bool(summary.changed_files or unmerged_commits)


def remove_fork(ledger: Ledger, fork: Fork, confirm: str, progress: Progress = no_progress) -> Fork:
    """`confirm` is what the user typed or pasted: the fork's exact path, or nothing happens."""
    if not confirms(fork, confirm):
        raise ForkyardError(f"That is not the fork's path, so nothing was removed: {fork.path}")
    with fork_lock(fork):
        return remove_locked(ledger, fork, progress)


def remove_locked(ledger: Ledger, fork: Fork, progress: Progress) -> Fork:
    """For a caller that holds the fork's lock, and has the user's confirmation."""
    workspace = Workspace(current(ledger, fork))
    machine = workspace.provider.own_machine(fork)
    if machine and workspace.fork.status != "removed":
        put_to_rest(ledger, fork)
        machine.stop(keep_storage=False)
        ledger.append(ForkRemoved(), fork.id, actor=USER, durable=True)
        return current(ledger, fork)
    if workspace.fork.status != "removed":
        undo_unfinished_removal(workspace)
        is_there = _removable_contents(workspace) is not None
        progress("Ending its processes")
        dev_server.stop(fork)
        workspace.end_everything()
        if is_there:
            progress("Saving a snapshot")
            workspace.gather()
            _set_aside(ledger, workspace, progress)
        elif head := worktrees.recorded_head(workspace):
            workspace.keep(head)
        ledger.append(ForkRemoved(), fork.id, actor=USER, durable=True)
    elif machine or not workspace.files.exists(workspace.beside(ASIDE)):
        raise ForkyardError(f'The fork "{fork.name}" is already removed.')
    delete_remains(workspace)
    return current(ledger, fork)


def delete_remains(workspace: Workspace) -> None:
    """Delete what is left of a fork that is recorded as removed."""
    worktrees.forget(workspace)
    tip = workspace.provider.repository(workspace.fork).commit_of(
        f"refs/heads/{workspace.fork.branch}"
    )
    if tip and not _unmerged_commits(workspace):
        worktrees.delete_branch(workspace, tip)
    try:
        workspace.provider.clear_away(workspace.fork)
        workspace.files.delete(workspace.beside(ASIDE))
    except (OSError, ForkyardError) as error:
        raise FolderNotDeletedError(
            f"The fork is saved and removed, but the folder {workspace.beside(ASIDE)} could not be "
            f"deleted ({explain(error)}). Clean up tries again; you can also delete it yourself."
        ) from None


def _removable_contents(workspace: Workspace) -> Contents | None:
    """None if the folder is gone."""
    workspace.provider.check_deletable(workspace.fork)
    workspace.source.raw("rev-parse", "--git-dir")  # With no source, there is nowhere to save to.
    if not workspace.files.exists(workspace.path):
        return None
    if not workspace.is_marked():
        raise not_ours(workspace.fork)
    contents = contents_of(workspace)
    if unsaved := nested_with_work(workspace, contents):
        raise ForkyardError(
            f"A snapshot cannot hold the edits or unpushed commits in {listing(unsaved)}, as that "
            "is a repository of its own. Push, move or delete them, then remove the fork."
        )
    return contents


def _set_aside(ledger: Ledger, workspace: Workspace, progress: Progress) -> None:
    aside = workspace.beside(ASIDE)
    try:
        snapshot = save_snapshot(ledger, workspace)
    except (OSError, ForkyardError) as error:
        raise ForkyardError(f"Nothing was removed: the snapshot failed. {explain(error)}") from None
    progress("Deleting the folder")
    try:
        workspace.files.rename(workspace.path, aside)
    except OSError as error:
        raise ForkyardError(
            f"The folder {workspace.path} could not be deleted ({error.strerror}), "
            "so the fork stays. "
            "Close the programs that use it, then try again."
        ) from None
    try:
        # An editor may have saved a file since the snapshot. It no longer can.
        if not snapshot.matches(workspace, aside):
            raise ForkyardError(
                "Nothing was removed: files changed while the snapshot was being saved. "
                "Stop the program that writes to the fork, then try again."
            )
    except BaseException:
        undo_unfinished_removal(workspace)
        raise


def _unmerged_commits(workspace: Workspace) -> int:
    fork = workspace.fork
    branch_tip = workspace.provider.repository(fork).commit_of(f"refs/heads/{fork.branch}")
    tips = [tip for tip in (worktrees.recorded_head(workspace), branch_tip) if tip]
    for tip in tips:
        workspace.provider.bring_home(fork, tip)
    targets = [f"refs/heads/{name}" for name in (fork.source_branch, fork.merged_into) if name]
    known = ("--not", fork.base_commit, *targets)
    return int(
        workspace.source.text("rev-list", "--count", "--ignore-missing", *tips, *known, "--")
    )


def foreign_processes_in(folder: Path, fork_id: str) -> list[str]:
    named = []
    for process in working_in(folder):
        with suppress(psutil.Error, OSError):
            # Forkyard's own git calls come and go, and a dev server's tag extends the id.
            if not process.environ().get(FORK_VARIABLE, "").startswith(fork_id):
                named.append(f"{process.name()} (process {process.pid})")
    return named
