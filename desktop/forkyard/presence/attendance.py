"""A process's hold on an agent. All that it sets ends with it, or with its process."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import select, update
from sqlalchemy.dialects.sqlite import insert as upsert
from ulid import ULID

from forkyard.ledger.store import Ledger, Transaction
from forkyard.presence import events
from forkyard.presence.agent_facts import agent_facts
from forkyard.presence.state import QUIET_SECONDS, is_silent
from forkyard.presence.tables import agents, asks, holds
from forkyard.presence.texts import shortened
from forkyard.presence.tick import settle
from forkyard.system import locks


def enrol(tx: Transaction, agent: str, **facts: object) -> None:
    """Make sure that the agent is known. A fact that is None keeps its earlier value."""
    row = {"agent": agent} | {key: value for key, value in facts.items() if value is not None}
    tx.db.execute(upsert(agents).values(row).on_conflict_do_update(["agent"], set_=row))


class Attendance:
    """Every method, and making one, blocks for a write. Threads may share it."""

    def __init__(
        self,
        ledger: Ledger,
        agent: str,
        *,
        backend: str | None = None,
        project_id: str | None = None,
        run_id: str | None = None,
        seat: str | None = None,
    ) -> None:
        self.agent = agent
        self._ledger = ledger
        self._is_worker = seat is not None
        self._process = locks.process_name()
        self._status: events.StatusSet | None = None
        hold = str(ULID())
        self._mine = holds.c.id == hold
        with self._change() as tx:
            enrol(tx, agent, backend=backend, project_id=project_id, run_id=run_id, seat=seat)
            row = {"id": hold, "agent": agent, "process": self._process, "waits": 0}
            tx.db.execute(holds.insert().values(row))

    def request(self, *, new_session: bool = False) -> str:
        """Note that the agent did something. Returns its presence session."""
        with self._change() as tx:
            return self._request(tx, new_session)

    def set_status(self, state: str, text: str = "", task: str = "") -> None:
        """From a worker, this only renews a status that is unchanged or that the agent set."""
        status = events.StatusSet(state=state, text=shortened(text), task=shortened(task))
        with self._change() as tx:
            session = self._request(tx)
            if not (self._is_worker and self._only_renews(tx, status)):
                tx.append(status, self.agent, actor=events.actor_of(self.agent), session=session)
                self._status = status
            tx.db.execute(update(holds).where(self._mine).values(status_at=tx.now))

    def clear_status(self) -> None:
        """Also clears what the agent set through another connection."""
        with self._change() as tx:
            tx.db.execute(update(holds).where(holds.c.agent == self.agent).values(status_at=None))
            self._status = None

    def set_fill(self, tokens: int | None, window: int | None, at_percent: int | None) -> None:
        fill = {"fill_tokens": tokens, "fill_window": window, "at_percent": at_percent}
        with self._ledger.write() as tx:
            tx.db.execute(update(agents).where(agents.c.agent == self.agent).values(fill))

    def set_backend(self, backend: str) -> None:
        with self._ledger.write() as tx:
            enrol(tx, self.agent, backend=backend)

    def begin_wait(self) -> None:
        with self._change() as tx:
            self._request(tx)
            tx.db.execute(update(holds).where(self._mine).values(waits=holds.c.waits + 1))

    def end_wait(self) -> None:
        with self._change() as tx:
            self._request(tx)
            tx.db.execute(update(holds).where(self._mine).values(waits=holds.c.waits - 1))

    def close(self) -> None:
        """Safe twice. Withdraws what this process still asks for the agent."""
        with self._change() as tx:
            if not tx.db.execute(holds.delete().where(self._mine)).rowcount:
                return
            still_open = select(asks.c.id).where(
                asks.c.closed_at.is_(None),
                asks.c.agent == self.agent,
                asks.c.process == self._process,
            )
            for ask in tx.db.scalars(still_open).all():
                tx.append(events.AskWithdrawn(id=ask), self.agent)

    @contextmanager
    def _change(self) -> Iterator[Transaction]:
        with self._ledger.write() as tx:
            yield tx
            settle(tx, self.agent)

    def _request(self, tx: Transaction, new_session: bool = False) -> str:
        agent = self.agent
        [facts] = agent_facts(tx.db, agent)
        tx.db.execute(update(agents).where(agents.c.agent == agent).values(requested_at=tx.now))
        if old := facts.session:
            if not new_session and not is_silent(facts.activity, tx.now):
                return old
            tx.append(events.SessionEnded(agent=agent, session=old), agent, session=old)
        new = str(ULID())
        tx.append(events.SessionStarted(agent=agent, session=new), agent, session=new)
        return new

    def _only_renews(self, tx: Transaction, status: events.StatusSet) -> bool:
        agents_own = select(holds).where(
            holds.c.agent == self.agent, ~self._mine, holds.c.status_at > tx.now - QUIET_SECONDS
        )
        if tx.db.execute(agents_own).first():
            self._status = None
            return True
        return status == self._status
