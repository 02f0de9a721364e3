"""Pause and continue. These only record the wish; the agent's worker acts on it."""

from sqlalchemy import Connection, select

from forkyard.ledger.envelope import USER
from forkyard.ledger.store import Ledger, Transaction
from forkyard.presence.agent_facts import agent_facts
from forkyard.presence.events import Continued, Paused
from forkyard.presence.state import State
from forkyard.presence.tables import EVERYONE, pauses
from forkyard.presence.tick import settle
from forkyard.system.errors import ForkyardError


def pause(ledger: Ledger, agent: str | None) -> None:
    """Pause an agent. None pauses all, and those that start later, until all are continued."""
    with ledger.write(durable=True) as tx:
        if agent is not None:
            settle(tx, agent)
            if all(each.recorded == State.OFFLINE for each in agent_facts(tx.db, agent)):
                raise ForkyardError(f"{agent} is offline, so there is nothing to pause.")
        pause_in(tx, agent)


def pause_in(tx: Transaction, agent: str | None) -> None:
    tx.append(Paused(), agent or EVERYONE, actor=USER)
    settle(tx, agent)


def unpause(ledger: Ledger, agent: str | None) -> None:
    with ledger.write(durable=True) as tx:
        unpause_in(tx, agent)


def unpause_in(tx: Transaction, agent: str | None) -> None:
    if agent is None or is_paused(tx.db, agent):
        tx.append(Continued(), agent or EVERYONE, actor=USER)
        settle(tx, agent)


def is_paused(db: Connection, agent: str) -> bool:
    rows = db.execute(select(pauses).where(pauses.c.agent.in_([agent, EVERYONE])))
    paused = {row.agent: bool(row.paused) for row in rows}
    return paused.get(agent, EVERYONE in paused)


def all_paused(db: Connection) -> bool:
    return is_paused(db, EVERYONE)
