"""The steps of a handoff. Each is stored before the next begins, so a new worker can take it up."""

from typing import ClassVar, Literal

from sqlalchemy import Connection, insert, select, update

from forkyard.ledger.envelope import Envelope
from forkyard.ledger.events import Event, Record
from forkyard.seats.projections import NO_HANDOFF, NO_OCCUPANT, model_for, move_prompts, update_seat
from forkyard.seats.tables import PromptState, handoffs, seats

Reason = Literal["fill", "compaction", "manual", "switch", "lost"]


class Cycle(Record):
    """What the predecessor did. None is what its backend did not report."""

    requests: int | None
    turns: int
    prompt_tokens: int | None


class Successor(Record):
    turns: int
    reread_files: int
    questions: int
    corrections: int


class HandoffEvent(Event):
    """A step of a handoff."""


class HandoffRequested(HandoffEvent):
    kind: ClassVar[str] = "handoff.requested"
    reason: Reason
    to_backend: str | None = None

    def project(self, db: Connection, envelope: Envelope) -> None:
        if self.to_backend not in (None, _switch_due(db, envelope)):
            update_seat(db, envelope, handoff_model=None, handoff_effort=None)
        # A switch that is due replaces the session just as well.
        if self.to_backend or not _switch_due(db, envelope):
            update_seat(db, envelope, handoff_reason=self.reason, handoff_backend=self.to_backend)


class NoteWritten(HandoffEvent):
    """The outgoing session's note, which is empty if it gave none."""

    kind: ClassVar[str] = "handoff.noted"
    note: str

    def project(self, db: Connection, envelope: Envelope) -> None:
        update_seat(db, envelope, handoff_note=self.note)


class HandoffFailed(HandoffEvent):
    """The successor did not start. The occupant keeps the seat and the prompts."""

    kind: ClassVar[str] = "handoff.failed"
    backend: str
    message: str

    def project(self, db: Connection, envelope: Envelope) -> None:
        update_seat(db, envelope, **NO_HANDOFF | _later_switch(db, envelope, self.backend))


class HandedOff(HandoffEvent):
    kind: ClassVar[str] = "handoff.swapped"
    from_session: str
    to_session: str
    from_backend: str
    to_backend: str
    reason: Reason
    fill_percent: float | None
    total_tokens: int | None
    max_tokens: int | None
    at_percent: int
    brief: str
    transcript_path: str | None
    cycle: Cycle
    read_paths: list[str]

    def project(self, db: Connection, envelope: Envelope) -> None:
        key = {"seat": envelope.subject, "at": envelope.at, "to_session": self.to_session}
        db.execute(insert(handoffs).values(**key, seq=envelope.seq, event=self.model_dump_json()))
        seat = NO_OCCUPANT | {"occupant": self.to_session, "backend": self.to_backend}
        if self.to_backend != self.from_backend:
            seat |= model_for(db, envelope, self.to_backend)
        update_seat(db, envelope, **seat | _later_switch(db, envelope, self.to_backend))
        move_prompts(db, envelope, [PromptState.SENT], PromptState.WAITING)


class SuccessorMeasured(HandoffEvent):
    """The envelope's session is the successor."""

    kind: ClassVar[str] = "handoff.measured"
    successor: Successor

    def project(self, db: Connection, envelope: Envelope) -> None:
        row = (handoffs.c.seat == envelope.subject) & (handoffs.c.to_session == envelope.session)
        db.execute(update(handoffs).where(row).values(successor=self.successor.model_dump_json()))


def _switch_due(db: Connection, envelope: Envelope) -> str | None:
    due: str | None = db.scalar(
        select(seats.c.handoff_backend).where(seats.c.id == envelope.subject)
    )
    return due


def _later_switch(db: Connection, envelope: Envelope, tried: str) -> dict[str, object]:
    """A switch that the user asked for while another successor was starting stays due."""
    wanted = _switch_due(db, envelope)
    return (
        {} if wanted in (None, tried) else {"handoff_reason": "switch", "handoff_backend": wanted}
    )
