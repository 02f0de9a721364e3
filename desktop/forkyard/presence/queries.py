"""Who is there, and who waits for the user."""

from dataclasses import dataclass

from sqlalchemy import Connection, Select, bindparam, func, or_, select

from forkyard.presence.agent_facts import PRESENT, AnyRow
from forkyard.presence.asks import OpenAsk, open_asks
from forkyard.presence.state import State
from forkyard.presence.tables import agents, holds, messages, presence
from forkyard.system.errors import BadInputError
from forkyard.system.text import iso_time, listing, storable

_ORDER = (State.BLOCKED, State.PAUSED, State.BUSY, State.ONLINE, State.IDLE, State.OFFLINE)
_HOLDS = select(holds).where(holds.c.agent == presence.c.agent)
_UNREAD = select(func.count()).where(messages.c.agent == presence.c.agent)
_AGENTS = select(
    presence,
    *list(agents.c)[1:],
    _HOLDS.exists().label("connected"),
    _HOLDS.where(holds.c.waits > 0).exists().label("waiting"),
    _UNREAD.scalar_subquery().label("unread"),
).outerjoin_from(presence, agents, agents.c.agent == presence.c.agent)
# Built once: SQLAlchemy takes longer to recognise a statement than SQLite takes to run it.
_PRESENT = _AGENTS.where(PRESENT)
_NAMED = _AGENTS.where(presence.c.agent == bindparam("name"))


@dataclass(frozen=True)
class ReportedStatus:
    state: str
    text: str
    task: str
    at: float


@dataclass(frozen=True)
class Agent:
    name: str
    state: State
    since: float
    status: ReportedStatus | None
    backend: str | None
    project_id: str | None
    run_id: str | None
    seat: str | None  # None for an outside agent.
    fill_percent: float | None
    at_percent: int | None
    connected: bool
    waiting: bool  # Inside a `wait` call.
    unread: int  # Messages from the user that it has not taken.
    asks: tuple[OpenAsk, ...]

    def as_json(self) -> dict[str, object]:
        ask_keys = ("id", "kind", "tool", "detail", "options", "reason", "leaves_sandbox")
        return {
            "agent": self.name,
            "state": self.state,
            "since": iso_time(self.since),
            "status": self.status and vars(self.status) | {"at": iso_time(self.status.at)},
            "backend": self.backend,
            "project": self.project_id,
            "run": self.run_id,
            "fill_percent": self.fill_percent,
            "asks": [{key: getattr(ask, key) for key in ask_keys} for ask in self.asks],
        }


def present_agents(db: Connection) -> list[Agent]:
    """The agents that are not offline. The blocked come first, the longest wait at the top."""
    return sorted(
        _read(db, _PRESENT),
        key=lambda agent: (
            (0, agent.asks[0].at, agent.name)
            if agent.asks
            else (1 + _ORDER.index(agent.state), 0, agent.name)
        ),
    )


def offline_agents(db: Connection, *, since: float = 0, limit: int | None = None) -> list[Agent]:
    """The last to leave comes first."""
    query = _AGENTS.where(presence.c.state == State.OFFLINE, presence.c.since >= since)
    return _read(db, query.order_by(presence.c.since.desc()).limit(limit))


def get_agent(db: Connection, name: str) -> Agent | None:
    return next(iter(_read(db, _NAMED, name=storable(name))), None)


def find_agents(db: Connection, name: str) -> list[Agent]:
    """The agent of that name; else the one, or the one run's, that it is a prefix of."""
    if exact := get_agent(db, name):
        return [exact]
    prefix = storable(name)
    starts = (func.instr(column, prefix) == 1 for column in (agents.c.agent, agents.c.run_id))
    found = _read(db, _AGENTS.where(PRESENT, or_(*starts))) if name else []
    if not found:
        raise BadInputError(f'There is no agent "{name}". See `forkyard agents`.')
    if len({agent.run_id or agent.name for agent in found}) > 1:
        names = listing(sorted(agent.name for agent in found))
        raise BadInputError(f'"{name}" could be {names}. Give more of the name.')
    return found


def runs_waiting_for_user(db: Connection) -> dict[str, str]:
    """Each blocked or paused run, with a phrase such as "claude wants to run pip"."""
    paused = _read(db, _AGENTS.where(presence.c.state == State.PAUSED))
    phrases = {
        agent.run_id: f"{agent.backend or agent.name} is paused"
        for agent in paused
        if agent.run_id and agent.connected
    }
    return phrases | {ask.run_id: ask.phrase for ask in reversed(open_asks(db)) if ask.run_id}


def _read(db: Connection, query: Select[*tuple[object, ...]], **values: str) -> list[Agent]:
    rows = db.execute(query, values).all()
    asked = open_asks(db) if rows else []
    return [_agent(row, tuple(ask for ask in asked if ask.agent == row.agent)) for row in rows]


def _agent(row: AnyRow, asked: tuple[OpenAsk, ...]) -> Agent:
    status = ReportedStatus(row.status_state, row.status_text, row.status_task, row.status_at)
    fill_is_known = row.fill_tokens is not None and row.fill_window
    return Agent(
        name=row.agent,
        state=State(row.state),
        since=row.since,
        status=None if row.status_at is None else status,
        backend=row.backend,
        project_id=row.project_id,
        run_id=row.run_id,
        seat=row.seat,
        fill_percent=100 * row.fill_tokens / row.fill_window if fill_is_known else None,
        at_percent=row.at_percent,
        connected=row.connected,
        waiting=row.waiting,
        unread=row.unread,
        asks=asked,
    )
