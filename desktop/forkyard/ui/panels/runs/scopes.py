"""Which runs the dock lists."""

from collections.abc import Callable
from dataclasses import dataclass

from sqlalchemy import Connection

from forkyard.runs.records import Run, list_runs, runs_with_status
from forkyard.runs.reports.inbox import InboxRow, inbox_rows
from forkyard.runs.status import RunStatus
from forkyard.settings.schema import Settings
from forkyard.ui.widgets import Page

CURRENT, EVERYWHERE, QUEUE, ARCHIVED = "This project", "All projects", "Queue", "Archived"
_NO_RUNS = ("No runs yet", "Give an agent a task with New run. Each run shows here with its state.")
WHEN_EMPTY = {
    CURRENT: _NO_RUNS,
    EVERYWHERE: _NO_RUNS,
    QUEUE: (
        "Nothing is queued",
        "Runs that wait for a free slot show here, in the order they start. Drag one to move it.",
    ),
    ARCHIVED: (
        "Nothing is archived",
        "Right-click a finished run and choose Archive to move it here.",
    ),
}


@dataclass(frozen=True)
class Scope:
    name: str
    project_id: str | None
    search: str
    folded: frozenset[str]
    settings: Settings

    @property
    def is_inbox(self) -> bool:
        return self.name in (CURRENT, EVERYWHERE) and not self.search.strip()

    def fetch(self, db: Connection, page: Page[InboxRow]) -> list[InboxRow]:
        project_id, end = (
            self.project_id if self.name == CURRENT else None,
            page.offset + page.limit,
        )
        if self.is_inbox:
            return inbox_rows(db, project_id, self.folded, self.settings, end)[page.offset :]
        if self.name == QUEUE:
            queued = filter(self._matcher(), runs_with_status(db, [RunStatus.QUEUED]))
            return [InboxRow(run=run) for run in queued][page.offset : end]
        found = list_runs(
            db,
            project_id,
            search=self.search,
            archived=self.name == ARCHIVED,
            before=page.after.run.position if page.after and page.after.run else None,
            limit=page.limit,
        )
        return [InboxRow(run=run) for run in found]

    def _matcher(self) -> Callable[[Run], bool]:
        words = self.search.casefold().split()
        return lambda run: all(w in f"{run.title} {run.id} {run.author}".casefold() for w in words)
