"""What happens in the merge queue. The subject is the run, or for a landing the project."""

from typing import ClassVar, Literal

from sqlalchemy import Connection, delete, update
from sqlalchemy.dialects.sqlite import insert

from forkyard.hosts.kept import Kept
from forkyard.ledger.envelope import Envelope
from forkyard.ledger.events import Event, Record
from forkyard.runs.events import RunEvent
from forkyard.runs.status import MergeState
from forkyard.runs.tables import landings, merge_queue, refused_merges

Why = Literal[
    "conflict", "checks_failed", "target_fails", "sandbox_kept", "uncommitted", "withdrawn", "other"
]


class MergeQueued(RunEvent):
    """A run that is in the queue already keeps its place."""

    kind: ClassVar[str] = "run.merge_queued"
    project_id: str
    target: str
    base_commit: str
    tree: str
    message: str | None = None
    fix: bool = False
    automatic: bool = False  # The user did not name this run.
    accepted: bool = False
    risks: tuple[str, ...] = ()  # Those that it had, for telling whether a fix added one.

    def project(self, db: Connection, envelope: Envelope) -> None:
        now = {"state": MergeState.WAITING, "step": "", "request": self.model_dump_json()}
        first = {
            "run_id": envelope.subject,
            "project_id": self.project_id,
            "position": envelope.seq,
        }
        db.execute(insert(merge_queue).values(first | now).on_conflict_do_update(set_=now))
        db.execute(delete(refused_merges).where(refused_merges.c.run_id == envelope.subject))


class MergeProgressed(RunEvent):
    kind: ClassVar[str] = "run.merge_progressed"
    state: MergeState
    step: str = ""

    def project(self, db: Connection, envelope: Envelope) -> None:
        fixes = merge_queue.c.fixes + int(self.state == MergeState.FIXING)
        entry = update(merge_queue).where(merge_queue.c.run_id == envelope.subject)
        db.execute(entry.values(state=self.state, step=self.step, fixes=fixes))


class MergeLeft(RunEvent):
    """It left the queue without being merged."""

    kind: ClassVar[str] = "run.merge_left"
    why: Why
    detail: str
    files: tuple[str, ...] = ()
    kept: tuple[Kept, ...] = ()
    is_final: bool = False  # The user's word: the run never queues itself again.

    def project(self, db: Connection, envelope: Envelope) -> None:
        for table in (merge_queue, refused_merges):
            db.execute(delete(table).where(table.c.run_id == envelope.subject))
        if self.why != "withdrawn":
            db.execute(insert(refused_merges).values(run_id=envelope.subject, why=self.why))


class Landed(Record):
    run_id: str
    commit: str  # In the target.
    reviewed_commit: str


class LandingBegan(Event):
    """Stored before the target moves, so that whoever comes after a kill can finish or undo it."""

    kind: ClassVar[str] = "merge.landing_began"
    target: str
    old: str
    new: str
    runs: tuple[Landed, ...]

    def project(self, db: Connection, envelope: Envelope) -> None:
        db.execute(
            insert(landings).values(project_id=envelope.subject, intent=self.model_dump_json())
        )


class LandingEnded(Event):
    kind: ClassVar[str] = "merge.landing_ended"

    def project(self, db: Connection, envelope: Envelope) -> None:
        db.execute(delete(landings).where(landings.c.project_id == envelope.subject))
