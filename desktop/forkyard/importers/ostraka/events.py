"""A run that was imported. The subject is its id."""

from typing import ClassVar

from sqlalchemy import Connection, delete, select

from forkyard.ledger.envelope import Envelope
from forkyard.ledger.events import Event, Record
from forkyard.runs.events import insert_run
from forkyard.runs.plan import Plan
from forkyard.runs.status import Reason, RunStatus
from forkyard.runs.tables import run_plans, run_search, runs


class Committed(Record):
    branch: str
    commit: str
    tree: str
    base_commit: str
    files: int
    added: int
    removed: int


class RunImported(Event):
    """Comes again for a run that had not ended when it was first imported."""

    kind: ClassVar[str] = "ostraka.imported"
    workspace: str
    project_id: str | None
    prompt: str
    plan: Plan
    status: RunStatus
    reason: Reason | None
    detail: str
    started_at: float
    ended_at: float | None
    work_seconds: float | None
    checks: int
    reviewed: bool
    lines: int  # Of its conversation.
    committed: Committed | None

    def project(self, db: Connection, envelope: Envelope) -> None:
        run_id = envelope.subject
        kept = select(runs.c.position, runs.c.archived, runs.c.checks).where(runs.c.id == run_id)
        columns = {"position": int(self.started_at * 1e6)}
        if earlier := db.execute(kept).first():
            columns = earlier._asdict()
            db.execute(delete(run_search).where(run_search.c.rowid == -earlier.position))
            db.execute(delete(run_plans).where(run_plans.c.id == run_id))
            db.execute(delete(runs).where(runs.c.id == run_id))
        insert_run(
            db,
            run_id,
            self.prompt,
            self.plan,
            origin="ostraka",
            created_at=self.started_at,
            updated_at=self.ended_at or self.started_at,
            check_count=self.checks,
            attempt=1,
            approved_attempt=1 if self.status == RunStatus.APPROVED else None,
            **self.model_dump(include=_COPIED),
            **(self.committed.model_dump() if self.committed else {}),
            **columns,
        )


_COPIED = {"project_id", "status", "reason", "detail", "ended_at", "work_seconds"}
