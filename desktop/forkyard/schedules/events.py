"""What happens to a schedule. The subject is "schedule:NAME"."""

from typing import ClassVar

from sqlalchemy import Connection, delete, update
from sqlalchemy.dialects.sqlite import insert

from forkyard.ledger.envelope import Envelope
from forkyard.ledger.events import Event
from forkyard.schedules.tables import firings, schedules


def subject_of(name: str) -> str:
    return f"schedule:{name}"


def name_in(subject: str) -> str:
    return subject.removeprefix(subject_of(""))


def _set(db: Connection, envelope: Envelope, **columns: object) -> None:
    db.execute(update(schedules).filter_by(name=name_in(envelope.subject)).values(**columns))


class ScheduleEvent(Event):
    """Anything that happens to a schedule."""


class ScheduleRemoved(ScheduleEvent):
    kind: ClassVar[str] = "schedule.removed"

    def project(self, db: Connection, envelope: Envelope) -> None:
        for table in (schedules, firings):
            db.execute(delete(table).filter_by(name=name_in(envelope.subject)))


class ScheduleSet(ScheduleEvent):
    """It is new in the settings, or has a new trigger. Earlier times and labels do not count."""

    kind: ClassVar[str] = "schedule.set"
    trigger: str
    zone: str  # Fixed here, since processes may differ on the system's.

    def project(self, db: Connection, envelope: Envelope) -> None:
        now = self.model_dump() | {"added_at": envelope.at, "since": envelope.at}
        first = {"name": name_in(envelope.subject), "resumed_seq": 0, "is_paused": False}
        db.execute(insert(schedules).values(first | now).on_conflict_do_update(set_=now))


class ScheduleFired(ScheduleEvent):
    """It started a run, or could not."""

    kind: ClassVar[str] = "schedule.fired"
    run_id: str | None = None
    problem: str | None = None
    issue: int | None = None
    labelling: str | None = None

    def project(self, db: Connection, envelope: Envelope) -> None:
        row = {"seq": envelope.seq, "name": name_in(envelope.subject), "at": envelope.at}
        db.execute(insert(firings).values(row | self.model_dump()))
        _set(db, envelope, since=envelope.at)


class SchedulePaused(ScheduleEvent):
    kind: ClassVar[str] = "schedule.paused"
    problem: str | None = None

    def project(self, db: Connection, envelope: Envelope) -> None:
        _set(db, envelope, is_paused=True, problem=self.problem)


class ScheduleResumed(ScheduleEvent):
    kind: ClassVar[str] = "schedule.resumed"

    def asks_for_work(self) -> bool:
        return True

    def project(self, db: Connection, envelope: Envelope) -> None:
        _set(
            db, envelope, is_paused=False, problem=None, since=envelope.at, resumed_seq=envelope.seq
        )
