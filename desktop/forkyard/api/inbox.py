"""The run list, a page at a time."""

from dataclasses import dataclass, replace
from pathlib import Path

from sqlalchemy import Connection

from forkyard.api import projects
from forkyard.api.lines import FirstList
from forkyard.api.looks import line_of
from forkyard.api.overview import read_facts
from forkyard.api.requests import request
from forkyard.ledger.store import Ledger
from forkyard.projects.registry import list_projects
from forkyard.reports.inbox import InboxRow, inbox_rows
from forkyard.runs.records import list_runs, runs_with_status
from forkyard.runs.status import RunStatus
from forkyard.settings.files import usable_settings

CURRENT, EVERYWHERE, QUEUE, ARCHIVED = "This project", "All projects", "Queue", "Archived"


@dataclass(frozen=True)
class Scope:
    name: str
    project_id: str | None
    search: str
    folded: frozenset[str]

    @property
    def is_inbox(self) -> bool:
        return self.name in (CURRENT, EVERYWHERE) and not self.search.strip()


@request
def page(
    db: Connection, scope: Scope, offset: int, limit: int, after: InboxRow | None
) -> list[InboxRow]:
    """`after` is the row before `offset`, which finds the place sooner."""
    rows = _rows(db, scope, offset, limit, after)
    names = {project.id: project.name for project in list_projects(db)}
    if (scope.name == CURRENT and scope.project_id) or len(names) < 2:
        return rows
    return [replace(row, project=names.get(row.project_id or "", "")) for row in rows]


def _rows(
    db: Connection, scope: Scope, offset: int, limit: int, after: InboxRow | None
) -> list[InboxRow]:
    project_id, end = scope.project_id if scope.name == CURRENT else None, offset + limit
    if scope.is_inbox:
        return inbox_rows(db, project_id, scope.folded, usable_settings(), end)[offset:]
    if scope.name == QUEUE:
        words = scope.search.casefold().split()
        return [
            InboxRow(run=run)
            for run in runs_with_status(db, [RunStatus.QUEUED])
            if all(word in f"{run.title} {run.id} {run.author}".casefold() for word in words)
        ][offset:end]
    found = list_runs(
        db,
        project_id,
        search=scope.search,
        archived=scope.name == ARCHIVED,
        before=after.run.position if after and after.run else None,
        limit=limit,
    )
    return [InboxRow(run=run) for run in found]


@request
def first_list(
    ledger: Ledger, folder: Path | None, last_project: str, folded: frozenset[str], limit: int
) -> FirstList:
    """The run list for a window that has not loaded the core yet, and asks the supervisor."""
    opened: projects.Opened = projects.opening.handler(ledger, folder, last_project)
    project_id = opened.project.id if opened.project else None
    facts, now = read_facts(ledger, project_id), ledger.clock()
    with ledger.read() as db:
        rows = inbox_rows(db, project_id, folded, opened.settings, limit)
    return FirstList(
        opened.settings.window.theme, [line_of(row, facts, folded, now) for row in rows]
    )
