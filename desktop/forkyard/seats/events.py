"""What happens in a seat. The subject is the seat's id, and the session is the backend's."""

import json
from typing import ClassVar, Literal

from sqlalchemy import Connection, insert, select

from forkyard.ledger.envelope import Envelope
from forkyard.ledger.events import Event
from forkyard.ledger.queries import Spans
from forkyard.seats.projections import NO_OCCUPANT, model_for, move_prompts, update_seat
from forkyard.seats.tables import UNDELIVERED, PromptState, prompts, seats

Role = Literal["author", "reviewer", "lead"]
Origin = Literal["task", "user", "gate", "system"]
Stop = Literal["paused", "handoff", "timed_out", "over_budget", "stopped"]


class SeatEvent(Event):
    """Anything that happens in a seat, but for a handoff."""


class SeatOpened(SeatEvent):
    kind: ClassVar[str] = "seat.opened"
    project_id: str
    label: str
    role: Role
    agent: str
    run_id: str | None
    task: str
    backend: str
    model: str | None
    effort: str | None

    def project(self, db: Connection, envelope: Envelope) -> None:
        row = {"id": envelope.subject, "opened_at": envelope.at, **self.model_dump()}
        db.execute(insert(seats).values(row))


class SeatHeld(SeatEvent):
    """A worker took the lead's seat, or left it. A run's seats go with the claim on the run."""

    kind: ClassVar[str] = "seat.held"
    holder: str | None

    def project(self, db: Connection, envelope: Envelope) -> None:
        update_seat(db, envelope, holder=self.holder)


class WorkerCalled(SeatEvent):
    """The lead needs a worker, as no live process holds its seat."""

    kind: ClassVar[str] = "seat.worker_called"

    def asks_for_work(self) -> bool:
        return True

    def project(self, db: Connection, envelope: Envelope) -> None:
        update_seat(db, envelope, holder=None)


class BackendChanged(SeatEvent):
    """A switch before any session had the seat, so there was nothing to hand off."""

    kind: ClassVar[str] = "seat.backend_changed"
    backend: str

    def project(self, db: Connection, envelope: Envelope) -> None:
        model = model_for(db, envelope, self.backend)
        update_seat(db, envelope, **NO_OCCUPANT, backend=self.backend, **model)


class ModelChosen(SeatEvent):
    """For the next turn. `backend` is the seat's own, or the one that is due to take over."""

    kind: ClassVar[str] = "seat.model_chosen"
    backend: str
    model: str | None
    effort: str | None

    def project(self, db: Connection, envelope: Envelope) -> None:
        if self.backend == db.scalar(select(seats.c.backend).where(seats.c.id == envelope.subject)):
            update_seat(db, envelope, model=self.model, effort=self.effort)
        else:
            update_seat(db, envelope, handoff_model=self.model, handoff_effort=self.effort)


class Rewound(SeatEvent):
    """The conversation is all but these events. The occupant knew them, so it leaves the seat."""

    kind: ClassVar[str] = "seat.rewound"
    dropped: Spans
    task: str
    is_return: bool = False

    def project(self, db: Connection, envelope: Envelope) -> None:
        PromptsDiscarded().project(db, envelope)
        seat = db.execute(select(seats).where(seats.c.id == envelope.subject)).one()
        if seat.handoff_backend not in (None, seat.backend):
            BackendChanged(backend=seat.handoff_backend).project(db, envelope)
        update_seat(db, envelope, **NO_OCCUPANT, task=self.task)


class Occupied(SeatEvent):
    """The envelope's session has the seat."""

    kind: ClassVar[str] = "seat.occupied"
    backend: str
    model: str | None = None
    transcript_path: str | None = None

    def project(self, db: Connection, envelope: Envelope) -> None:
        update_seat(db, envelope, occupant=envelope.session, transcript_path=self.transcript_path)


class PromptQueued(SeatEvent):
    kind: ClassVar[str] = "seat.prompt"
    text: str
    origin: Origin
    attachments: tuple[str, ...] = ()

    def project(self, db: Connection, envelope: Envelope) -> None:
        row = self.model_dump() | {"attachments": json.dumps(self.attachments)}
        row |= {"seq": envelope.seq, "seat": envelope.subject, "state": PromptState.WAITING}
        db.execute(insert(prompts).values(row))


class PromptsSent(SeatEvent):
    """Written before sending. After a crash, the transcript past this size says if they arrived."""

    kind: ClassVar[str] = "seat.prompts_sent"
    prompts: list[int]
    transcript_size: int | None = None

    def project(self, db: Connection, envelope: Envelope) -> None:
        sent = {"session": envelope.session, "transcript_size": self.transcript_size}
        move_prompts(db, envelope, UNDELIVERED, PromptState.SENT, self.prompts, **sent)


class PromptsReturned(SeatEvent):
    """They were sent, but no model read them."""

    kind: ClassVar[str] = "seat.prompts_returned"
    prompts: list[int]

    def project(self, db: Connection, envelope: Envelope) -> None:
        move_prompts(db, envelope, [PromptState.SENT], PromptState.WAITING, self.prompts)


class PromptsDelivered(SeatEvent):
    kind: ClassVar[str] = "seat.prompts_delivered"
    prompts: list[int]

    def project(self, db: Connection, envelope: Envelope) -> None:
        move_prompts(
            db, envelope, UNDELIVERED, PromptState.DELIVERED, self.prompts, session=envelope.session
        )


class PromptsDiscarded(SeatEvent):
    kind: ClassVar[str] = "seat.prompts_discarded"

    def project(self, db: Connection, envelope: Envelope) -> None:
        move_prompts(db, envelope, UNDELIVERED, PromptState.DISCARDED)
        move_prompts(db, envelope, [PromptState.DELIVERED], PromptState.DONE)


class AgentSaid(SeatEvent):
    """Pieces with one `message` join up. With `log`, the rest of the message is only there."""

    kind: ClassVar[str] = "seat.said"
    message: str
    text: str
    subagent: bool = False
    log: str | None = None


class CallStarted(SeatEvent):
    kind: ClassVar[str] = "seat.tool_started"
    call: str
    name: str
    tool_kind: str
    summary: str
    reads: tuple[str, ...] = ()
    subagent: bool = False
    patch: str = ""


class CallFinished(SeatEvent):
    """With `log`, `output` is only the head of what that file holds."""

    kind: ClassVar[str] = "seat.tool_finished"
    call: str
    output: str = ""
    log: str | None = None
    failed: bool = False
    denied: bool = False


class TodosChanged(SeatEvent):
    kind: ClassVar[str] = "seat.todos"
    todos: list[tuple[str, str]]  # Each one's text and state.


class FillReported(SeatEvent):
    kind: ClassVar[str] = "seat.filled"
    tokens: int
    window: int | None
    at_percent: int
    starting: bool = False  # A successor that has read only its brief.

    def project(self, db: Connection, envelope: Envelope) -> None:
        starting = {"starting_tokens": self.tokens} if self.starting else {}
        update_seat(db, envelope, fill_tokens=self.tokens, fill_window=self.window, **starting)


class ContextCompacted(SeatEvent):
    kind: ClassVar[str] = "seat.compacted"
    # For the handoff's row: a backend may report the smaller fill before the compaction itself.
    tokens_before: int | None = None

    def project(self, db: Connection, envelope: Envelope) -> None:
        fill = {"fill_tokens": self.tokens_before} if self.tokens_before else {}
        update_seat(db, envelope, compacted=True, **fill)


class AgentAsked(SeatEvent):
    kind: ClassVar[str] = "seat.asked"
    question: str
    options: tuple[str, ...] = ()


class UserAnswered(SeatEvent):
    kind: ClassVar[str] = "seat.answered"
    question: str
    answer: str


class Noticed(SeatEvent):
    kind: ClassVar[str] = "seat.notice"
    text: str


class TurnFinished(SeatEvent):
    """Complete unless it has a `stop` or a `failure`; the next turn then goes on with its work."""

    kind: ClassVar[str] = "seat.turn_ended"
    answer: str = ""
    stop: Stop | None = None
    failure: str | None = None  # A FailureKind.
    message: str = ""

    @property
    def complete(self) -> bool:
        return not (self.stop or self.failure)

    def project(self, db: Connection, envelope: Envelope) -> None:
        update_seat(db, envelope, failure=self.failure)
        if self.complete:
            move_prompts(db, envelope, [PromptState.DELIVERED], PromptState.DONE)


class RunProposed(SeatEvent):
    """The lead's tool asks its worker to start a run, which the user has allowed."""

    kind: ClassVar[str] = "seat.run_proposed"
    prompt: str
    author: str | None = None


class ProposalSettled(SeatEvent):
    kind: ClassVar[str] = "seat.run_started"
    proposal: int
    run_id: str | None = None
    error: str = ""
