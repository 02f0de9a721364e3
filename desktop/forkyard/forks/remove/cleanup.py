"""Removing the forks that are merged, and deleting old snapshots."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from sqlalchemy import Connection, or_, select

from forkyard.forks.access import current, fork_lock, is_in_use
from forkyard.forks.create.scratch import discard_abandoned
from forkyard.forks.events import SnapshotDeleted
from forkyard.forks.merge.answers import Answers
from forkyard.forks.merge.changes import Change, Changes
from forkyard.forks.providers.interface import Progress, no_progress
from forkyard.forks.records import Fork, get_fork, list_forks
from forkyard.forks.remove.removal import delete_remains, preview_removal, remove_locked
from forkyard.forks.remove.restoring import ASIDE
from forkyard.forks.remove.snapshots import snapshot_ref
from forkyard.forks.summary import size_of, summarise
from forkyard.forks.tables import forks, snapshots
from forkyard.forks.workspace import Workspace
from forkyard.hosts.git import Git
from forkyard.ledger.envelope import USER
from forkyard.ledger.store import Ledger
from forkyard.system import folders
from forkyard.system.errors import ForkyardError, explain

DAY = 86400


@dataclass(frozen=True)
class Candidate:
    fork: Fork
    size: int | None
    not_kept: list[str]


@dataclass(frozen=True)
class OldSnapshot:
    id: str
    fork_id: str
    fork_name: str
    at: float


def find_candidates(
    ledger: Ledger, project_id: str | None, progress: Progress = no_progress
) -> list[Candidate]:
    """The forks that are merged and hold nothing else."""
    with ledger.read() as db:
        active = list_forks(db, project_id, statuses=["active"])
    found = []
    answers = Answers(f"clean-up-{project_id or 'all'}")
    changes = cache(lambda source: Changes(Git(source), answers))
    for number, fork in enumerate(active, 1):
        progress(f"Looking at fork {number:,} of {len(active):,}")
        with suppress(ForkyardError, OSError):  # One that cannot be read is not known to be merged.
            if not is_in_use(fork) and (candidate := _look_at(ledger, fork, changes(fork.source))):
                found.append(candidate)
    answers.save()
    return found


def _look_at(ledger: Ledger, fork: Fork, changes: Changes) -> Candidate | None:
    """A fork that nobody has touched since its freeze takes one git process, not twenty."""
    if fork.frozen_tree and fork.is_on_disk and not fork.made_ignored:
        ignored = _ignored_if_untouched(
            fork, changes.paths(Change(fork.base_commit, fork.frozen_tree))
        )
        if ignored is not None:
            is_merged = changes.is_merged(fork, fork.frozen_tree)
            return Candidate(fork, size_of(fork), ignored) if is_merged else None
    if not summarise(ledger, fork).is_merged:
        return None
    return Candidate(fork, size_of(fork), preview_removal(ledger, fork).not_kept)


def _ignored_if_untouched(fork: Fork, frozen_paths: frozenset[str]) -> list[str] | None:
    """None if a file may differ from what was frozen. The removal itself compares them all."""
    if not Path(fork.path, ".git").is_file() or Path(fork.path, ".gitmodules").exists():
        return None
    options = ("--porcelain=v2", "-z", "--branch", "-uall", "--ignored=matching", "--no-renames")
    lines = Workspace(fork).git.fields("status", *options)
    changed = {
        line.split(" ", 8 if line[0] == "1" else 1)[-1] for line in lines if line[0] in "1?u"
    }
    if f"# branch.oid {fork.base_commit}" not in lines:  # It has commits.
        changed |= frozen_paths
    if not changed >= frozen_paths:
        return None
    for path in (Path(fork.path, name) for name in changed):
        # A file that was deleted shows in the time of its folder.
        nearest = next(each for each in (path, *path.parents) if os.path.lexists(each))
        if max(nearest.lstat().st_mtime, nearest.lstat().st_ctime) > fork.saved_at:
            return None
    return sorted(line[2:] for line in lines if line[0] == "!")


def clean_up(
    ledger: Ledger, confirmed: Sequence[Candidate], progress: Progress = no_progress
) -> dict[str, str]:
    """Remove the listed forks, each with a snapshot. Returns why some stay, by path."""
    problems = {}
    for number, candidate in enumerate(confirmed, 1):
        progress(f"Removing fork {number:,} of {len(confirmed):,}")
        try:
            with fork_lock(candidate.fork):
                fork = current(ledger, candidate.fork)
                if not summarise(ledger, fork).is_merged:
                    raise ForkyardError("It was changed after it was listed.")
                remove_locked(ledger, fork, no_progress)
        except (ForkyardError, OSError) as error:
            problems[candidate.fork.path] = explain(error)
    delete_leftovers(ledger)
    return problems


def delete_leftovers(ledger: Ledger) -> None:
    """Finish what a killed removal or merge left on this machine's disk."""
    discard_abandoned(ledger, None)
    for path in [each for root in folders.forks() for each in (root / f".{ASIDE}").glob("*")]:
        with suppress(ForkyardError, OSError):
            with ledger.read() as db:
                fork = get_fork(db, path.name)
            with fork_lock(fork):
                if (fork := current(ledger, fork)).status == "removed":
                    delete_remains(Workspace(fork))


def old_snapshots(db: Connection, project_id: str | None, before: float) -> list[OldSnapshot]:
    """Oldest first. The one that a lost or remote fork would be rebuilt from is never old."""
    unneeded = or_(
        forks.c.status == "removed",
        forks.c.snapshot_id.is_distinct_from(snapshots.c.id),
        (forks.c.status == "active") & forks.c.host.is_(None),
    )
    query = (
        select(snapshots.c.id, forks.c.id, forks.c.name, snapshots.c.at)
        .join_from(snapshots, forks, forks.c.id == snapshots.c.fork_id)
        .where(snapshots.c.at <= before, unneeded)
        .order_by(snapshots.c.at)
    )
    if project_id is not None:
        query = query.where(forks.c.project_id == project_id)
    return [OldSnapshot(*row) for row in db.execute(query)]


def delete_snapshots(
    ledger: Ledger, confirmed: Sequence[OldSnapshot], progress: Progress = no_progress
) -> None:
    """Delete them for good: git's next garbage collections drop what nothing else reaches."""
    for number, snapshot in enumerate(confirmed, 1):
        progress(f"Deleting snapshot {number:,} of {len(confirmed):,}")
        with ledger.read() as db:
            source = Workspace(get_fork(db, snapshot.fork_id)).source
        ledger.append(SnapshotDeleted(snapshot_id=snapshot.id), snapshot.fork_id, actor=USER)
        source.raw("update-ref", "-d", snapshot_ref(snapshot.fork_id, snapshot.id))
