"""Which runs the dock lists."""

from collections.abc import Callable
from dataclasses import dataclass

from sqlalchemy import Connection

from forkyard.runs.records import Run, list_runs, runs_with_status
from forkyard.runs.status import RunStatus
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

    def fetch(self, db: Connection, page: Page[Run]) -> list[Run]:
        if self.name == QUEUE:
            queued = filter(self._matcher(), runs_with_status(db, [RunStatus.QUEUED]))
            return list(queued)[page.offset : page.offset + page.limit]
        return list_runs(
            db,
            self.project_id if self.name == CURRENT else None,
            search=self.search,
            archived=self.name == ARCHIVED,
            before=page.after.position if page.after else None,
            limit=page.limit,
        )

    def _matcher(self) -> Callable[[Run], bool]:
        words = self.search.casefold().split()
        return lambda run: all(w in f"{run.title} {run.id} {run.author}".casefold() for w in words)
