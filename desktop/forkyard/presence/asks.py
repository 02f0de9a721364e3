"""An agent's permission requests and questions, and the user's answers."""

import secrets
from dataclasses import dataclass
from pathlib import PurePath

from sqlalchemy import Connection, select

from forkyard.backends.events import ToolKind
from forkyard.ledger.envelope import USER
from forkyard.ledger.store import Ledger, Transaction
from forkyard.presence import events, rules
from forkyard.presence.agent_facts import AnyRow
from forkyard.presence.attendance import enrol
from forkyard.presence.events import AskKind, Decision
from forkyard.presence.prefixes import covers, suggested_prefix
from forkyard.presence.tables import agents, asks
from forkyard.presence.texts import check_size, shortened
from forkyard.presence.tick import settle
from forkyard.system import locks
from forkyard.system.errors import BadInputError, ForkyardError
from forkyard.system.text import first_line, storable

DECLINED = "The user chose not to answer. Use your own judgement."
NETWORK = "network"  # The tool of a request for a host.
_VERBS = {"command": "run", "edit": "edit", "read": "read"}
_ASKS = select(asks, agents.c.backend).outerjoin_from(asks, agents, agents.c.agent == asks.c.agent)


@dataclass(frozen=True)
class Ask:
    kind: AskKind
    tool: str = ""
    detail: str = ""  # The exact command or path, or the question.
    options: tuple[str, ...] = ()
    action: ToolKind = "other"
    reason: str = ""
    leaves_sandbox: bool = False


@dataclass(frozen=True)
class Answer:
    decision: Decision
    text: str = ""  # The answer to a question, or the reason for a denial.
    prefix: str | None = None  # With "always" or "run": allow commands that start so.


@dataclass(frozen=True)
class OpenAsk:
    id: str
    agent: str
    backend: str | None
    project_id: str | None
    run_id: str | None
    kind: AskKind
    tool: str
    action: ToolKind
    detail: str
    options: tuple[str, ...]
    at: float
    reason: str = ""
    leaves_sandbox: bool = False

    @property
    def prefix(self) -> str | None:
        """A command prefix to offer for a rule."""
        return suggested_prefix(self.detail) if self.action == "command" else None

    @property
    def remarks(self) -> list[str]:
        """What the user should know before answering."""
        reason = f"Its reason: {first_line(self.reason, 300)}" if self.reason else ""
        leaves = "This would run outside the agent's own sandbox." if self.leaves_sandbox else ""
        lapses = "With no answer in 60 seconds, it is denied." if self.tool == NETWORK else ""
        return [remark for remark in (reason, leaves, lapses) if remark]

    @property
    def offers_always(self) -> bool:
        return (
            self.kind == "permission" and bool(self.project_id) and rules.can_be_rule(self.detail)
        )

    @property
    def wish(self) -> str:
        """The words before the detail: "wants to run"."""
        if self.kind == "question":
            return "has a question"
        if self.tool == NETWORK:
            return "wants to reach"
        return f"wants to {_VERBS.get(self.action) or 'use ' + first_line(self.tool, 40)}"

    @property
    def phrase(self) -> str:
        """In few words: "claude wants to run pip"."""
        target = self.detail if self.tool == NETWORK else ""
        if self.kind == "permission" and self.action in _VERBS:
            line = first_line(self.detail, 400)
            target = PurePath(line.partition(" ")[0] if self.action == "command" else line).name
        return f"{self.backend or self.agent} {self.wish} {first_line(target, 40)}".rstrip()


def ask(
    ledger: Ledger,
    agent: str,
    request: Ask,
    *,
    project_id: str | None = None,
    run_id: str | None = None,
) -> str:
    """Block the agent until the ask is answered or withdrawn, or this process ends."""
    asked = events.Asked(
        id=secrets.token_hex(6),
        ask_kind=request.kind,
        tool=request.tool,
        action=request.action,
        detail=shortened(request.detail),
        options=[shortened(option) for option in request.options],
        project_id=project_id,
        run_id=run_id,
        process=locks.process_name(),
        reason=shortened(request.reason),
        leaves_sandbox=request.leaves_sandbox,
    )
    with ledger.write() as tx:
        enrol(tx, agent)
        tx.append(asked, agent, actor=events.actor_of(agent))
        settle(tx, agent)
    return asked.id


def answer(ledger: Ledger, ask_id: str, reply: Answer, actor: str = USER) -> None:
    """The first answer wins. A later one is refused, so that nobody thinks that theirs counted."""
    check_size(reply.text)
    with ledger.write(durable=True) as tx:
        settle(tx)
        row = tx.db.execute(_ASKS.where(asks.c.id == storable(ask_id))).first()
        if not row:
            raise BadInputError(f'There is no request "{ask_id}". See `forkyard agents`.')
        if row.closed_at is None:
            _record(tx, _open_ask(row), reply, actor)
            return
    raise ForkyardError(
        f"That request of {row.agent} was already answered ({row.decision})."
        if row.decision
        else f"{row.agent} no longer waits for that answer."
    )


def answer_of(db: Connection, ask_id: str) -> Answer | None:
    row = db.execute(select(asks.c.decision, asks.c.text).where(asks.c.id == ask_id)).first()
    return Answer(row.decision, row.text) if row and row.decision else None


def earlier_ask(db: Connection, run_id: str, tool: str, detail: str) -> str | None:
    """The id of the run's like request, if it has an answer or still waits for one."""
    counts = asks.c.decision.is_not(None) | asks.c.closed_at.is_(None)
    query = select(asks.c.id).filter_by(run_id=run_id, tool=tool, detail=detail).where(counts)
    return next(iter(db.scalars(query)), None)


def withdraw(ledger: Ledger, ask_id: str) -> None:
    """Does nothing to an ask that is closed."""
    with ledger.write() as tx:
        if agent := tx.db.scalar(select(asks.c.agent).filter_by(id=ask_id, closed_at=None)):
            tx.append(events.AskWithdrawn(id=ask_id), agent)
            settle(tx, agent)


def open_asks(db: Connection, run_id: str | None = None) -> list[OpenAsk]:
    """Oldest first."""
    query = _ASKS.where(asks.c.closed_at.is_(None)).order_by(asks.c.seq)
    if run_id is not None:
        query = query.where(asks.c.run_id == run_id)
    return [_open_ask(row) for row in db.execute(query)]


def _record(tx: Transaction, asked: OpenAsk, reply: Answer, actor: str) -> None:
    _check_fit(asked, reply)
    declined = asked.kind == "question" and reply.decision == "deny"
    text = DECLINED if declined else reply.text
    answered = [asked]
    if reply.decision in ("always", "run") and asked.project_id:
        rules.save_rule(
            tx,
            asked.project_id,
            asked.tool,
            asked.detail if reply.prefix is None else rules.check_prefix(reply.prefix),
            is_prefix=reply.prefix is not None,
            run_id=asked.run_id if reply.decision == "run" else None,
        )
        answered = [each for each in open_asks(tx.db) if each == asked or _has_rule(tx.db, each)]
    for each in answered:
        event = events.Answered(id=each.id, decision=reply.decision, text=text)
        tx.append(event, each.agent, actor=actor)
        settle(tx, each.agent)


def _has_rule(db: Connection, asked: OpenAsk) -> bool:
    request = asked.project_id, asked.tool, asked.detail, asked.run_id
    return asked.kind == "permission" and rules.is_allowed(db, *request)


def _check_fit(asked: OpenAsk, reply: Answer) -> None:
    if asked.kind == "question":
        if reply.decision != "deny" and not (reply.decision == "text" and reply.text.strip()):
            raise BadInputError(f"{asked.agent} asked a question. Answer it with some text.")
    elif reply.decision == "text":
        raise BadInputError(f"{asked.agent} asked for permission. Answer allow, always or deny.")
    elif reply.decision == "run" and not asked.run_id:
        raise BadInputError(f"{asked.agent} belongs to no run. Answer allow, always or deny.")
    elif reply.prefix is not None and not (
        asked.action == "command" and covers([rules.check_prefix(reply.prefix)], asked.detail)
    ):
        raise BadInputError("That prefix does not cover this request, so it would be asked again.")
    elif reply.decision in ("always", "run") and not asked.offers_always:
        raise BadInputError(
            "A rule needs a project and an exact command or path of up to "
            f"{rules.LONGEST_DETAIL:,} characters. Answer allow or deny."
        )


def _open_ask(row: AnyRow) -> OpenAsk:
    values = {name: getattr(row, name) for name in OpenAsk.__annotations__}
    values["options"] = tuple(row.options)
    return OpenAsk(**values)
