"""Warnings that two unmerged forks would conflict."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from functools import cache, lru_cache
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import Connection, select

from forkyard.forks.events import Conflict, ConflictsFound
from forkyard.forks.freeze.freeze import peek
from forkyard.forks.git.commits import merge_trees, stand_in
from forkyard.forks.records import Fork, list_forks
from forkyard.forks.summary import summary_of
from forkyard.forks.tables import conflicts, forks
from forkyard.hosts.files import folders_of
from forkyard.hosts.git import Git, GitError
from forkyard.ledger.store import Ledger
from forkyard.projects.registry import Project
from forkyard.system.errors import ForkyardError
from forkyard.system.text import listing, storable

# Every pair is compared, so only the newest forks take part.
COMPARED_AT_MOST = 100


def refresh_conflicts(ledger: Ledger, project: Project, rivals: Mapping[str, str]) -> None:
    """Compare the project's unmerged forks, and record the result if it is new.

    `rivals` puts fork ids in groups of which only one will be merged, so they are not compared.
    """
    with ledger.read() as db:
        active = list_forks(db, project.id, statuses=["active"], limit=COMPARED_AT_MOST)
        rows = db.execute(select(conflicts).where(conflicts.c.project_id == project.id))
        known = {(row.fork_id, row.other_id): row.paths for row in rows}
    changes = {
        fork: _Change(fork.source, fork.base_commit, tree)
        for fork in (reversed(active) if len(active) > 1 else ())
        if (tree := _tree_of(ledger, fork)) and tree != fork.merged_tree
    }

    @cache
    def is_merged(fork: Fork) -> bool:
        return summary_of(fork, changes[fork].tree).is_merged

    found = {
        (one.id, other.id): paths
        for one, other in combinations(changes, 2)
        if one.id not in rivals or rivals[one.id] != rivals.get(other.id)
        if (paths := _conflicting(changes[one], changes[other]))
        if not is_merged(one) and not is_merged(other)
    }
    if found != known:
        pairs = [Conflict(fork_id=a, other_id=b, paths=paths) for (a, b), paths in found.items()]
        ledger.append(ConflictsFound(pairs=pairs), project.id)


def known_conflicts(db: Connection) -> dict[str, str]:
    """A sentence for each fork that has a conflict, as last worked out."""
    one, other = forks.alias(), forks.alias()
    query = (
        select(one.c.id, one.c.name, other.c.id, other.c.name, conflicts.c.paths)
        .join_from(conflicts, one, one.c.id == conflicts.c.fork_id)
        .join(other, other.c.id == conflicts.c.other_id)
        .where(one.c.status == "active", other.c.status == "active")
        .order_by(one.c.seq, other.c.seq)
    )
    found = defaultdict(list)
    for one_id, one_name, other_id, other_name, paths in db.execute(query):
        found[one_id].append(f'"{other_name}" in {listing(paths, 5)}')
        found[other_id].append(f'"{one_name}" in {listing(paths, 5)}')
    return {fork_id: _sentence(parts) for fork_id, parts in found.items()}


def _tree_of(ledger: Ledger, fork: Fork) -> str | None:
    """An agent's work counts once it is frozen. Nothing freezes the user's, so it is looked at."""
    if not fork.owner and fork.is_on_disk:
        with suppress(ForkyardError, OSError):
            return peek(ledger, fork)
    return fork.frozen_tree


class _Change(NamedTuple):
    source: Path
    base: str
    tree: str


@lru_cache(maxsize=4 * COMPARED_AT_MOST)
def _paths(change: _Change) -> frozenset[str]:
    try:
        return frozenset(map(storable, Git(change.source).changed_paths(change.base, change.tree)))
    except GitError:  # A tree that was only looked at is under no ref, and may be collected.
        return frozenset()


@lru_cache(maxsize=4 * COMPARED_AT_MOST)
def _folders(change: _Change) -> frozenset[str]:
    return frozenset(folder for path in _paths(change) for folder in folders_of(path))


@lru_cache(maxsize=COMPARED_AT_MOST**2)
def _conflicting(one: _Change, other: _Change) -> list[str]:
    shared = _paths(one) & _paths(other)
    # A file of one, where the other has a folder.
    clashing = (_paths(one) & _folders(other) | _paths(other) & _folders(one)) - shared
    if not shared:
        return sorted(clashing)
    git = Git(one.source)
    try:
        merged = merge_trees(git, *(stand_in(git, c.tree, c.base) for c in (one, other)))
    except GitError:  # No common history.
        return []
    # With different bases, other files can conflict through what was merged in between.
    return sorted(shared.intersection(merged.conflicts) | clashing)


def _sentence(parts: list[str]) -> str:
    more = f"; and with {len(parts) - 3:,} more" if len(parts) > 3 else ""
    return f"Would conflict with {'; with '.join(parts[:3])}{more}"
