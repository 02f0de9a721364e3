"""Which pull requests are followed."""

from contextlib import suppress

from sqlalchemy import Connection, select

from forkyard.projects.registry import get_project
from forkyard.projects.settings import project_settings
from forkyard.runs.status import PullState, RunStatus
from forkyard.runs.tables import runs
from forkyard.system.errors import ForkyardError

# A closed one may be opened again, and a merged one's run may have to be stopped first.
_FOLLOWED = select(runs.c.project_id, runs.c.id).where(
    runs.c.pull_state.is_not(None),
    runs.c.pull_state != PullState.THEIRS,
    (runs.c.status + "" != RunStatus.MERGED) | (runs.c.pull_state == PullState.OPEN),
    ~runs.c.archived,
)


def followed_runs(db: Connection) -> dict[str, list[str]]:
    """By project."""
    found: dict[str, list[str]] = {}
    for project_id, run_id in db.execute(_FOLLOWED):
        found.setdefault(project_id, []).append(run_id)
    return found


def by_pull_request(db: Connection, project_id: str | None) -> frozenset[str]:
    """For `Situation.by_pull_request`."""
    with suppress(ForkyardError, OSError):  # A broken settings file is reported elsewhere.
        if project_id and project_settings(get_project(db, project_id)).merge.via != "local":
            return frozenset([project_id])
    return frozenset()
