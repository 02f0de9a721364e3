"""Warnings that two unmerged forks would conflict."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import combinations

from sqlalchemy import Connection, select

from forkyard.forks.events import Conflict, ConflictsFound
from forkyard.forks.freeze.freeze import peek
from forkyard.forks.merge.answers import Answers
from forkyard.forks.merge.changes import Change, Changes
from forkyard.forks.records import Fork, list_forks
from forkyard.forks.tables import conflicts, forks
from forkyard.ledger.store import Ledger
from forkyard.projects.registry import Project
from forkyard.system.errors import ForkyardError
from forkyard.system.text import listing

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
        fork: Change(fork.base_commit, tree)
        for fork in (reversed(active) if len(active) > 1 else ())
        if (tree := _tree_of(ledger, fork)) and tree != fork.merged_tree
    }

    answers = Answers(f"conflicts-{project.id}")
    asking = Changes(project.git(), answers)
    unmerged = [
        (f.id, change) for f, change in changes.items() if not asking.is_merged(f, change.tree)
    ]

    found = {
        (one, other): paths
        for (one, ours), (other, theirs) in combinations(unmerged, 2)
        if one not in rivals or rivals[one] != rivals.get(other)
        if (paths := asking.conflicting(ours, theirs))
    }
    answers.save()
    if found != known:
        pairs = [Conflict(fork_id=a, other_id=b, paths=paths) for (a, b), paths in found.items()]
        ledger.append(ConflictsFound(pairs=pairs), project.id)


def known_conflicts(
    db: Connection, title_of: Callable[[str], str | None] = lambda _: None
) -> dict[str, str]:
    """A sentence for each fork that has a conflict, as last worked out. `title_of` names a fork."""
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
        found[one_id].append(f'"{title_of(other_id) or other_name}" in {listing(paths, 5)}')
        found[other_id].append(f'"{title_of(one_id) or one_name}" in {listing(paths, 5)}')
    return {fork_id: _sentence(parts) for fork_id, parts in found.items()}


def _tree_of(ledger: Ledger, fork: Fork) -> str | None:
    """An agent's work counts once it is frozen. Nothing freezes the user's, so it is looked at."""
    if not fork.owner and fork.is_on_disk:
        with suppress(ForkyardError, OSError):
            return peek(ledger, fork)
    return fork.frozen_tree


def _sentence(parts: list[str]) -> str:
    more = f"; and with {len(parts) - 3:,} more" if len(parts) > 3 else ""
    return f"Would conflict with {'; with '.join(parts[:3])}{more}"
