"""Reads all that decides an agent's state."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from sqlalchemy import Connection, Row, bindparam, select

from forkyard.presence.state import Activity, State
from forkyard.presence.tables import EVERYONE, agents, asks, holds, pauses, presence, sessions
from forkyard.system import locks

AnyRow = Row[*tuple[Any, ...]]

# Only a request or an action can change an offline agent, and both settle it themselves.
PRESENT = presence.c.state.in_([state for state in State if state != State.OFFLINE])

_SESSION = select(sessions.c.id).where(
    sessions.c.agent == agents.c.agent, sessions.c.ended.is_(None)
)
_FACTS = select(
    agents.c.agent,
    agents.c.requested_at,
    presence.c.state,
    presence.c.status_at,
    _SESSION.scalar_subquery().label("session"),
)
_SAME = presence.c.agent == agents.c.agent
_ALL = _FACTS.select_from(presence.join(agents, _SAME)).where(PRESENT)
_ONE = _FACTS.select_from(agents.outerjoin(presence, _SAME)).where(
    agents.c.agent == bindparam("agent")
)
_HOLDS = select(holds)
_ASKS = select(asks.c.id, asks.c.agent, asks.c.process).where(asks.c.closed_at.is_(None))
_PAUSES = select(pauses)


@dataclass(frozen=True)
class AgentFacts:
    agent: str
    activity: Activity  # Without what dead processes held.
    recorded: State
    session: str | None
    shows_status: bool
    own_pause: bool | None
    dead_holds: list[str]
    dead_asks: list[str]


def agent_facts(db: Connection, agent: str | None = None) -> list[AgentFacts]:
    """Of one agent, or in name order of all that are not offline."""
    rows = db.execute(_ALL) if agent is None else db.execute(_ONE, {"agent": agent})
    if not (found := sorted(rows, key=lambda row: row.agent)):
        return []
    held, asked = _by_agent(db.execute(_HOLDS).all()), _by_agent(db.execute(_ASKS).all())
    paused = {row.agent: row.paused for row in db.execute(_PAUSES)}
    is_alive = cache(locks.is_alive)

    def facts(row: AnyRow) -> AgentFacts:
        live = [hold for hold in held[row.agent] if is_alive(hold.process)]
        activity = Activity(
            paused=paused.get(row.agent, EVERYONE in paused and bool(live)),
            blocked=any(is_alive(ask.process) for ask in asked[row.agent]),
            waiting=any(hold.waits for hold in live),
            connected=bool(live),
            status_at=max((h.status_at for h in live if h.status_at is not None), default=None),
            requested_at=row.requested_at,
        )
        return AgentFacts(
            row.agent,
            activity,
            recorded=State(row.state or State.OFFLINE),
            session=row.session,
            shows_status=row.status_at is not None,
            own_pause=paused.get(row.agent),
            dead_holds=[hold.id for hold in held[row.agent] if not is_alive(hold.process)],
            dead_asks=[ask.id for ask in asked[row.agent] if not is_alive(ask.process)],
        )

    return [facts(row) for row in found]


def _by_agent(rows: Sequence[AnyRow]) -> dict[str, list[AnyRow]]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[row.agent].append(row)
    return grouped
