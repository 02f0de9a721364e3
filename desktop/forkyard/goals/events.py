"""What happens to a goal. The subject is its id."""

from typing import Any, ClassVar, Literal

from sqlalchemy import Connection, delete, insert, update

from forkyard.goals.tables import goals, tasks
from forkyard.ledger.envelope import Envelope
from forkyard.ledger.events import Event, Record
from forkyard.runs.plan import Plan

State = Literal["proposed", "agreed", "paused", "cancelled", "merged"]


def _set(db: Connection, envelope: Envelope, **columns: Any) -> None:
    db.execute(update(goals).where(goals.c.id == envelope.subject).values(columns))


class TaskSpec(Record):
    name: str
    prompt: str
    after: tuple[str, ...] = ()
    author: str | None = None


class GoalEvent(Event):
    """Anything that happens to a goal."""


class GoalCreated(GoalEvent):
    kind: ClassVar[str] = "goal.created"
    project_id: str
    text: str
    branch: str
    target: str | None
    base_commit: str
    plan: Plan  # For each of its tasks.
    budget_usd: float | None = None
    agreed_in_advance: bool = False

    def asks_for_work(self) -> bool:
        return self.agreed_in_advance

    def project(self, db: Connection, envelope: Envelope) -> None:
        row = self.model_dump() | {"plan": self.plan.model_dump_json(), "id": envelope.subject}
        first = {"state": "proposed", "reviews": 0, "seen_seq": envelope.seq}
        db.execute(insert(goals).values(**row, **first, created_at=envelope.at))


class TasksListed(GoalEvent):
    """Those named in `kept` stay as they are, and `tasks` replace all the others."""

    kind: ClassVar[str] = "goal.tasks_listed"
    tasks: tuple[TaskSpec, ...]
    kept: tuple[str, ...] = ()

    def project(self, db: Connection, envelope: Envelope) -> None:
        own = tasks.c.goal_id == envelope.subject
        db.execute(delete(tasks).where(own, tasks.c.name.not_in(self.kept)))
        shared = {"goal_id": envelope.subject, "is_skipped": False}
        numbered = enumerate(self.tasks, envelope.seq * 1000)
        if rows := [task.model_dump() | shared | {"position": at} for at, task in numbered]:
            db.execute(insert(tasks), rows)
            _set(db, envelope, review_run=None)


class StateChanged(GoalEvent):
    kind: ClassVar[str] = "goal.state_changed"
    state: State
    budget_usd: float | None = None

    def asks_for_work(self) -> bool:
        return self.state == "agreed"

    def project(self, db: Connection, envelope: Envelope) -> None:
        budget = self.budget_usd or goals.c.budget_usd
        _set(db, envelope, state=self.state, budget_usd=budget, agreed_in_advance=False)


class TaskChanged(GoalEvent):
    """It got its run, was skipped, or is to start again with another author."""

    kind: ClassVar[str] = "goal.task_changed"
    name: str
    run_id: str | None = None
    author: str | None = None
    is_skipped: bool = False

    def asks_for_work(self) -> bool:
        return True

    def project(self, db: Connection, envelope: Envelope) -> None:
        this = tasks.c.goal_id == envelope.subject, tasks.c.name == self.name
        now = {"run_id": self.run_id, "is_skipped": self.is_skipped}
        db.execute(update(tasks).where(*this).values(**now, author=self.author or tasks.c.author))
        _set(db, envelope, review_run=None)


class WholeSubmitted(GoalEvent):
    """A run takes the whole branch through the gate."""

    kind: ClassVar[str] = "goal.whole_submitted"
    run_id: str

    def project(self, db: Connection, envelope: Envelope) -> None:
        _set(db, envelope, review_run=self.run_id, reviews=goals.c.reviews + 1)


class WholeOutdated(GoalEvent):
    """The user moved the branch after its review, which then counts as no attempt."""

    kind: ClassVar[str] = "goal.whole_outdated"

    def project(self, db: Connection, envelope: Envelope) -> None:
        _set(db, envelope, review_run=None, reviews=goals.c.reviews - 1)


class GoalSeen(GoalEvent):
    kind: ClassVar[str] = "goal.seen"

    def project(self, db: Connection, envelope: Envelope) -> None:
        _set(db, envelope, seen_seq=envelope.seq)
