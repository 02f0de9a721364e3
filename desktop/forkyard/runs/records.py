"""Reading runs: one by its id, or a page of them."""

import json
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import lru_cache
from pathlib import Path
from types import NoneType
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, func, select

from forkyard.forks.records import Fork, get_fork
from forkyard.forks.tables import forks
from forkyard.projects.registry import Project, get_project
from forkyard.runs.search import containing
from forkyard.runs.status import ACTIVE, COMMITTED, PullState, Reason, RunStatus
from forkyard.runs.tables import merge_queue, refused_merges, run_plans, run_search, runs
from forkyard.system import folders
from forkyard.system.errors import BadInputError, ForkyardError
from forkyard.system.text import listing, storable

UNREADABLE = "This run's row cannot be read. `forkyard doctor --rebuild` rebuilds it."


@dataclass(frozen=True, slots=True)
class Run:
    position: int
    id: str
    project_id: str | None
    origin: str
    title: str
    status: RunStatus
    reason: Reason | None
    detail: str
    step: str | None
    author: str
    reviewer: str | None
    model: str | None
    created_at: float
    updated_at: float
    ended_at: float | None
    work_seconds: float | None
    attempt: int
    planning: bool  # It asked for a plan first, and the user has not agreed yet.
    archived: bool
    fork_id: str | None
    base_commit: str | None
    target: str | None
    tree: str | None  # The latest frozen tree.
    commit: str | None  # The latest: with `tree` if approved or accepted, in the target if merged.
    branch: str | None
    files: int | None
    added: int | None
    removed: int | None
    checks: tuple[tuple[str, int | None], ...]  # The latest gate's names and exit codes.
    check_count: int
    race: str | None
    after_run: str | None
    queue_order: float
    remote: bool
    host: str | None
    worker: str | None
    limited_backend: str | None
    resume_at: float | None
    goal_id: str | None
    seen_at: float | None
    fork_owner: str | None  # The run that has its fork now: a later one can take it over.
    merge_state: str | None  # A MergeState, while it is in the merge queue.
    merge_refusal: str | None  # Why the merge queue last sent it away, unless it has changed since.
    pull_state: str | None = None  # A PullState, if it has a pull request.
    pull_words: str = ""
    pull_needs_you: bool = False

    @property
    def is_in_review(self) -> bool:
        """Whether its change goes in through a pull request, and not through the merge queue."""
        return self.pull_state in (PullState.OPENING, PullState.OPEN) and self.is_open

    @property
    def is_active(self) -> bool:
        return self.status in ACTIVE

    @property
    def is_with_user(self) -> bool:
        """Whether the user has taken its session over."""
        return self.status == RunStatus.RUNNING and self.step == "terminal"

    @property
    def is_unread(self) -> bool:
        is_news = self.is_editable and self.status != RunStatus.CANCELLED
        return is_news and (self.ended_at or 0) > (self.seen_at or 0)

    @property
    def is_imported(self) -> bool:
        return self.origin != "forkyard"

    @property
    def is_open(self) -> bool:
        """Whether more work can go into it. An imported or merged run can only be read."""
        return not self.is_imported and self.status != RunStatus.MERGED

    @property
    def is_editable(self) -> bool:
        return self.is_open and not self.is_active

    @property
    def is_committed(self) -> bool:
        """Whether `commit`, if it has one, holds its change and not an earlier attempt's."""
        return self.status in COMMITTED or self.is_imported

    @property
    def awaits_agreement(self) -> bool:
        return self.status == RunStatus.ANSWERED and self.planning

    @property
    def awaits_review(self) -> bool:
        """Whether the user must review it. A run whose author gave up passed no check."""
        return self.status == RunStatus.ESCALATED and self.reason != Reason.CANNOT_BE_DONE

    @property
    def name(self) -> str:
        """The id without its time: the name of its fork and of its author."""
        return self.id.rpartition("-")[0]


_OWNER = select(forks.c.run_id).where(forks.c.id == runs.c.fork_id).label("fork_owner")
_MERGING = select(merge_queue.c.state).where(merge_queue.c.run_id == runs.c.id).label("merge_state")
_REFUSAL = select(refused_merges.c.why).where(refused_merges.c.run_id == runs.c.id)
_JOINED = {each.name: each for each in (_OWNER, _MERGING, _REFUSAL.label("merge_refusal"))}
_SELECT = select(*(_JOINED[f.name] if f.name in _JOINED else runs.c[f.name] for f in fields(Run)))
_TYPES = [(column.name, column.type.python_type) for column in _SELECT.selected_columns]
_STATUS, _REASON, _CHECKS = map(
    _SELECT.selected_columns.keys().index, ("status", "reason", "checks")
)


def get_run(db: Connection, prefix: str) -> Run:
    """The run with this id, or with an id that starts so."""
    prefix = storable(prefix)
    starts_so = runs.c.id.between(prefix, prefix + "\U0010ffff")
    rows = db.execute(_SELECT.where(starts_so).order_by(runs.c.id).limit(6)).all() if prefix else []
    if not rows:
        raise BadInputError(f'There is no run "{prefix}". `forkyard runs` lists them.')
    if len(rows) > 1 and rows[0].id != prefix:
        some = listing([row.id for row in rows[:5]]) + (" and more" if len(rows) > 5 else "")
        raise BadInputError(f'"{prefix}" matches several runs: {some}. Give more of the id.')
    return _run(rows[0])


def list_runs(
    db: Connection,
    project_id: str | None = None,
    *,
    search: str = "",
    archived: bool | None = None,
    before: int | None = None,
    limit: int | None = None,
) -> list[Run]:
    """Newest first. For the next page, give the last run's `position` as `before`.

    Every word of `search` must be in the prompt, id or author, or be the run's status.
    """
    words = storable(search).replace("\0", " ").split()
    statuses = [word.lower() for word in words if word.lower() in tuple(RunStatus)]
    words = [word for word in words if word.lower() not in statuses]
    rowid = run_search.c.rowid
    query = _SELECT.order_by(rowid if words else runs.c.position.desc()).limit(limit)
    if words:
        query = query.join_from(run_search, runs, runs.c.position == -rowid)
        query = query.where(*containing(db, words))
    # Adding "" rules out a column's index: SQLite walks that of the words, else of the status.
    by_status = len(statuses) == 1 and not words
    if project_id is not None:
        project = runs.c.project_id + "" if words or by_status else runs.c.project_id
        query = query.where(project == project_id)
    if archived is not None:
        query = query.where(runs.c.archived == archived)
    if statuses:
        query = query.where((runs.c.status if by_status else runs.c.status + "").in_(statuses))
    if before is not None:
        query = query.where(rowid > -before if words else runs.c.position < before)
    return [_run(row) for row in db.execute(query)]


def runs_where(db: Connection, *conditions: ColumnElement[bool]) -> list[Run]:
    """In queue order."""
    found = [_run(row) for row in db.execute(_SELECT.where(*conditions))]
    return sorted(found, key=lambda run: run.queue_order)


def runs_with_status(db: Connection, statuses: Collection[RunStatus]) -> list[Run]:
    return runs_where(db, runs.c.status.in_(statuses))


def runs_of_race(db: Connection, race: str) -> list[Run]:
    return sorted(runs_where(db, runs.c.race == race), key=lambda run: run.position)


def count_by_status(
    db: Connection, statuses: Collection[RunStatus] = ACTIVE
) -> dict[RunStatus, int]:
    counting = select(runs.c.status, func.count()).where(runs.c.status.in_(statuses))
    found = {row[0]: row[1] for row in db.execute(counting.group_by(runs.c.status))}
    return {status: found.get(status, 0) for status in statuses}


def run_project(db: Connection, run: Run) -> Project:
    if not run.project_id:
        raise ForkyardError("The run was imported without its repository.")
    return get_project(db, run.project_id)


def run_fork(db: Connection, run: Run) -> Fork:
    if not run.fork_id:
        raise ForkyardError("The run has no fork.")
    return get_fork(db, run.fork_id)


def prompt_of(db: Connection, run_id: str) -> str:
    return str(db.scalar(select(run_plans.c.prompt).where(run_plans.c.id == run_id)) or "")


def run_folder(run_id: str) -> Path:
    """Where the run's logs and attachments are."""
    return folders.data("runs", run_id)


def _run(row: Row[*tuple[Any, ...]]) -> Run:
    values = list(row)
    if not (mistyped := _mistyped(tuple(map(type, values)))):
        with suppress(ValueError, TypeError):
            checks = tuple((name, code) for name, code in json.loads(values[_CHECKS]))
            values[_STATUS], values[_CHECKS] = RunStatus(values[_STATUS]), checks
            values[_REASON] = Reason(values[_REASON]) if values[_REASON] else None
            return Run(*values)
    named = row._asdict() | {name: kind() for name, kind in mistyped}
    named.update(status=RunStatus.UNFINISHED, reason=Reason.UNREADABLE, detail=UNREADABLE)
    named.update(checks=(), title=named["title"] or row.id)
    return Run(**named)


@lru_cache(256)  # Rows come in few patterns, and a list has many rows.
def _mistyped(found: tuple[type, ...]) -> list[tuple[str, type]]:
    """The columns that hold another type than their own, which SQLite allows."""
    pairs = zip(_TYPES, found, strict=True)
    return [(name, kind) for (name, kind), held in pairs if held not in (kind, NoneType)]


def titles_of(db: Connection, run_ids: Iterable[str | None]) -> dict[str | None, str]:
    query = select(runs.c.id, runs.c.title).where(runs.c.id.in_({*filter(None, run_ids)}))
    return {row.id: row.title for row in db.execute(query)}
