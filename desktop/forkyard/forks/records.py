"""A fork as a value, and the queries that find one."""

from collections.abc import Collection
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal

from sqlalchemy import Connection, Row, select

from forkyard.forks.tables import forks
from forkyard.projects.tables import projects
from forkyard.system.errors import BadInputError, ForkyardError
from forkyard.system.text import iso_time, listing, storable

ForkStatus = Literal["active", "missing", "removed"]
# A scratch fork that waits has one of these for its owner, followed by what it was made from.
SPARE, KEPT = "spare-", "kept-"


@dataclass(frozen=True)
class Fork:
    id: str
    name: str
    project_id: str
    source: Path  # Where the project is now.
    provider: str
    path: str  # On its host.
    host: str | None
    base_commit: str  # What its change is measured from.
    branch: str
    source_branch: str | None
    source_commit: str
    port: int
    status: ForkStatus = "active"
    owner: str | None = None
    run_id: str | None = None
    dirty_commit: str | None = None  # Holds the uncommitted files that it started with.
    created_at: float = 0
    seq: int = 0
    warnings: tuple[str, ...] = ()
    session_id: str | None = None
    is_scratch: bool = False
    is_sandboxed: bool = False
    is_resting: bool = False  # Its own machine is stopped, and its snapshot has all of it.
    is_set_up: bool = False
    tree_before_setup: str | None = None
    frozen_tree: str | None = None
    saved_at: float = 0  # When its files were last frozen or put in a snapshot.
    merged_commit: str | None = None
    merged_tree: str | None = None
    merged_into: str | None = None
    reviewed_commit: str | None = None
    made_ignored: tuple[str, ...] = ()  # By its authors; percent-encoded.
    snapshot_id: str | None = None
    snapshot_is_latest: bool = False  # Nothing was frozen after the snapshot.

    @property
    def target(self) -> str | None:
        """The branch that its work is measured against."""
        return self.merged_into or self.source_branch

    @property
    def is_waiting(self) -> bool:
        """Whether it is a spare, or is kept for the merge queue's next batch."""
        return self.is_scratch and (self.owner or "").startswith((SPARE, KEPT))

    @property
    def is_kept(self) -> bool:
        return self.is_scratch and (self.owner or "").startswith(KEPT)

    @property
    def is_on_disk(self) -> bool:
        """Whether this machine can open its path with no connection."""
        return self.host is None

    def require_active(self) -> None:
        if self.status != "active":
            raise ForkyardError(f'The fork "{self.name}" is {self.status}. Restore it first.')

    def as_json(self) -> dict[str, object]:
        plain = ("id", "name", "provider", "path", "status", "host", "owner", "port", "merged_into")
        origin = ("branch", "source_branch", "source_commit", "snapshot_id", "session_id")
        return {
            **{key: getattr(self, key) for key in plain},
            "project": self.project_id,
            "source": str(self.source),
            "run": self.run_id,
            "base_commit": self.base_commit,
            "sandboxed": self.is_sandboxed,
            "warnings": list(self.warnings),
            "provenance": {
                **{key: getattr(self, key) for key in origin},
                "created_at": iso_time(self.created_at),
            },
        }


_SELECT = select(forks, projects.c.path.label("source")).join(
    projects, projects.c.id == forks.c.project_id
)


def get_fork(db: Connection, id_or_prefix: str) -> Fork:
    wanted = storable(id_or_prefix)
    if row := db.execute(_SELECT.where(forks.c.id == wanted)).first():
        return _fork(row)
    starting = forks.c.id.startswith(wanted, autoescape=True), ~forks.c.is_scratch
    rows = db.execute(_SELECT.where(*starting).limit(6)).all() if wanted else []
    if not rows:
        raise BadInputError(f'There is no fork "{wanted}". See `forkyard forks list`.')
    if len(rows) > 1:
        ids = listing([row.id for row in rows[:5]])
        raise BadInputError(f'"{wanted}" starts the id of several forks, such as {ids}.')
    return _fork(rows[0])


def list_forks(
    db: Connection,
    project_id: str | None = None,
    *,
    statuses: Collection[ForkStatus] | None = None,
    ids: Collection[str] | None = None,
    run_id: str | None = None,
    scratch: bool = False,
    before: int | None = None,
    limit: int | None = None,
) -> list[Fork]:
    """Newest first. For the next page, pass the last fork's `seq` as `before`."""
    query = _SELECT.where(forks.c.is_scratch == scratch).order_by(forks.c.seq.desc()).limit(limit)
    if project_id is not None:
        query = query.where(forks.c.project_id == project_id)
    if statuses is not None:
        query = query.where(forks.c.status.in_(statuses))
    if ids is not None:
        query = query.where(forks.c.id.in_(ids))
    if run_id is not None:
        query = query.where(forks.c.run_id == run_id)
    if before is not None:
        query = query.where(forks.c.seq < before)
    return [_fork(row) for row in db.execute(query)]


def _fork(row: Row[*tuple[Any, ...]]) -> Fork:
    values = {field.name: getattr(row, field.name) for field in fields(Fork)}
    values.update(source=Path(row.source), warnings=tuple(row.warnings))
    values.update(made_ignored=tuple(row.made_ignored))
    return Fork(**values)
