"""The warnings about conflicting forks, without those between the entries of one race."""

from functools import cache

from sqlalchemy import Connection, select

from forkyard.forks.merge.conflicts import known_conflicts, refresh_conflicts
from forkyard.forks.tables import forks
from forkyard.ledger.store import Ledger
from forkyard.projects.registry import Project
from forkyard.runs.tables import runs


def find_conflicts(ledger: Ledger, project: Project) -> None:
    racing = (
        select(forks.c.id, runs.c.race)
        .join_from(forks, runs, runs.c.id == forks.c.run_id)
        .where(forks.c.status == "active", runs.c.race.is_not(None))
    )
    with ledger.read() as db:
        races = {row.id: row.race for row in db.execute(racing)}
    refresh_conflicts(ledger, project, races)


def conflicts_by_title(db: Connection) -> dict[str, str]:
    """A sentence for each fork that has a conflict, which names the others as their runs."""
    titles = select(runs.c.title).join_from(forks, runs, runs.c.id == forks.c.run_id)
    return known_conflicts(db, cache(lambda fork: db.scalar(titles.where(forks.c.id == fork))))
