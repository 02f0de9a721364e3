"""Brings the recorded states up to date with the time and with processes that died."""

from dataclasses import replace

from sqlalchemy import delete, update

from forkyard.ledger.events import Event
from forkyard.ledger.store import Ledger, Transaction
from forkyard.presence import events
from forkyard.presence.agent_facts import AgentFacts, agent_facts
from forkyard.presence.state import State, is_silent, state_of
from forkyard.presence.tables import agents, holds


def tick(ledger: Ledger) -> None:
    """Any process may tick. It writes only if a read shows that something is due."""
    with ledger.read() as db:
        found = agent_facts(db)
    now = ledger.clock()
    if any(each.dead_holds or _is_ahead(each, now) or changes(each, now) for each in found):
        # Decided afresh under the write lock, so that two tickers never both emit.
        with ledger.write() as tx:
            settle(tx)


def settle(tx: Transaction, agent: str | None = None) -> None:
    """Record what is due for one agent, or for all."""
    for facts in agent_facts(tx.db, agent):
        if facts.dead_holds:
            tx.db.execute(delete(holds).where(holds.c.id.in_(facts.dead_holds)))
        if _is_ahead(facts, tx.now):
            for column in (agents.c.requested_at, holds.c.status_at):
                ahead = update(column.table).where(column.table.c.agent == facts.agent)
                tx.db.execute(ahead.where(column > tx.now).values({column: tx.now}))
        for event in changes(facts, tx.now):
            tx.append(event, facts.agent, session=facts.session)


def changes(facts: AgentFacts, now: float) -> list[Event]:
    agent, activity = facts.agent, facts.activity
    due: list[Event] = [events.AskWithdrawn(id=ask) for ask in facts.dead_asks]
    if facts.shows_status and activity.status_at is None:
        due.append(events.StatusCleared())
    state = state_of(activity, now)
    if facts.own_pause and state_of(replace(activity, paused=False), now) == State.OFFLINE:
        due.append(events.PauseLapsed())
        state = State.OFFLINE
    if state != facts.recorded:
        due.append(events.PresenceChanged(agent=agent, state=state, before=facts.recorded))
    if facts.session and is_silent(activity, now):
        due.append(events.SessionEnded(agent=agent, session=facts.session))
    return due


def _is_ahead(facts: AgentFacts, now: float) -> bool:
    """Whether a time is in the future, after the clock was put back. It would stay recent."""
    times = (facts.activity.requested_at, facts.activity.status_at)
    return any(at is not None and at > now for at in times)
