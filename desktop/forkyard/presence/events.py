"""What happens to an agent. The subject is its name; for a rule, the project's id."""

from typing import ClassVar, Literal

from pydantic import ConfigDict, Field
from sqlalchemy import Connection, delete, insert, select, update
from sqlalchemy.dialects.sqlite import insert as upsert

from forkyard.backends.events import ToolKind
from forkyard.ledger.envelope import Envelope
from forkyard.ledger.events import Event
from forkyard.presence.state import State
from forkyard.presence.tables import EVERYONE, asks, messages, pauses, presence, rules, sessions

AskKind = Literal["permission", "question"]
Decision = Literal["allow", "always", "run", "deny", "text"]


def actor_of(agent: str) -> str:
    return f"agent:{agent}"


class AgentEvent(Event):
    """Anything that an agent does, or that is done to it."""


class PresenceChanged(AgentEvent):
    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)

    kind: ClassVar[str] = "agent.presence"
    agent: str
    state: State
    before: State = Field(alias="from")

    def project(self, db: Connection, envelope: Envelope) -> None:
        _set_presence(db, envelope, state=self.state, since=envelope.at)


class StatusSet(AgentEvent):
    kind: ClassVar[str] = "agent.status"
    state: str
    text: str = ""
    task: str = ""

    def project(self, db: Connection, envelope: Envelope) -> None:
        if envelope.actor == actor_of(envelope.subject):
            status = {f"status_{key}": value for key, value in self.model_dump().items()}
            _set_presence(db, envelope, status_at=envelope.at, **status)


class StatusCleared(AgentEvent):
    kind: ClassVar[str] = "agent.status_cleared"

    def project(self, db: Connection, envelope: Envelope) -> None:
        _set_presence(
            db, envelope, status_state=None, status_text=None, status_task=None, status_at=None
        )


class SessionStarted(AgentEvent):
    kind: ClassVar[str] = "agent.session_started"
    agent: str
    session: str

    def project(self, db: Connection, envelope: Envelope) -> None:
        db.execute(insert(sessions).values(id=self.session, agent=self.agent, started=envelope.at))


class SessionEnded(AgentEvent):
    kind: ClassVar[str] = "agent.session_ended"
    agent: str
    session: str

    def project(self, db: Connection, envelope: Envelope) -> None:
        db.execute(update(sessions).where(sessions.c.id == self.session).values(ended=envelope.at))


class Asked(AgentEvent):
    kind: ClassVar[str] = "agent.asked"
    id: str
    ask_kind: AskKind
    tool: str
    action: ToolKind
    detail: str
    options: list[str]
    project_id: str | None
    run_id: str | None
    process: str
    reason: str = ""
    leaves_sandbox: bool = False

    def project(self, db: Connection, envelope: Envelope) -> None:
        row = {"seq": envelope.seq, "agent": envelope.subject, "at": envelope.at}
        row |= self.model_dump(exclude={"ask_kind"})
        db.execute(insert(asks).values(kind=self.ask_kind, **row))


class Answered(AgentEvent):
    kind: ClassVar[str] = "agent.answered"
    id: str
    decision: Decision
    text: str = ""

    def project(self, db: Connection, envelope: Envelope) -> None:
        closed = {"closed_at": envelope.at, "decision": self.decision, "text": self.text}
        db.execute(update(asks).where(asks.c.id == self.id).values(closed))


class AskWithdrawn(AgentEvent):
    kind: ClassVar[str] = "agent.ask_withdrawn"
    id: str

    def project(self, db: Connection, envelope: Envelope) -> None:
        db.execute(update(asks).where(asks.c.id == self.id).values(closed_at=envelope.at))


class Paused(AgentEvent):
    kind: ClassVar[str] = "agent.paused"

    def project(self, db: Connection, envelope: Envelope) -> None:
        _forget_pauses(db, envelope.subject)
        db.execute(insert(pauses).values(agent=envelope.subject, paused=True))


class Continued(AgentEvent):
    kind: ClassVar[str] = "agent.continued"

    def project(self, db: Connection, envelope: Envelope) -> None:
        _forget_pauses(db, envelope.subject)
        if db.execute(select(pauses).where(pauses.c.agent == EVERYONE)).first():
            db.execute(insert(pauses).values(agent=envelope.subject, paused=False))


class PauseLapsed(AgentEvent):
    """The paused agent has gone."""

    kind: ClassVar[str] = "agent.pause_lapsed"

    def project(self, db: Connection, envelope: Envelope) -> None:
        _forget_pauses(db, envelope.subject)


class Messaged(AgentEvent):
    kind: ClassVar[str] = "agent.message"
    text: str

    def project(self, db: Connection, envelope: Envelope) -> None:
        row = {"seq": envelope.seq, "agent": envelope.subject, "text": self.text}
        db.execute(insert(messages).values(row))


class MessagesRead(AgentEvent):
    kind: ClassVar[str] = "agent.messages_read"

    def project(self, db: Connection, envelope: Envelope) -> None:
        db.execute(delete(messages).where(messages.c.agent == envelope.subject))


class RuleEvent(Event):
    """A change to the permission rules."""


class RuleSaved(RuleEvent):
    kind: ClassVar[str] = "rule.saved"
    id: str
    tool: str
    detail: str
    is_prefix: bool = False
    run_id: str | None = None

    def project(self, db: Connection, envelope: Envelope) -> None:
        row = {"project_id": envelope.subject, "at": envelope.at, **self.model_dump()}
        db.execute(insert(rules).values(row))


class RuleRevoked(RuleEvent):
    kind: ClassVar[str] = "rule.revoked"
    id: str

    def project(self, db: Connection, envelope: Envelope) -> None:
        db.execute(delete(rules).where(rules.c.id == self.id))


def _set_presence(db: Connection, envelope: Envelope, **values: object) -> None:
    first = {"agent": envelope.subject, "state": State.OFFLINE, "since": envelope.at}
    row = upsert(presence).values(first | values)
    db.execute(row.on_conflict_do_update(index_elements=["agent"], set_=values))


def _forget_pauses(db: Connection, agent: str) -> None:
    every = delete(pauses)
    db.execute(every if agent == EVERYONE else every.where(pauses.c.agent == agent))
