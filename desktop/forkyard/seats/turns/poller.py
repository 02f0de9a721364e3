"""What every exchange in a seat shares, and the news that it watches the ledger for."""

import asyncio
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import TypeVar

from sqlalchemy import Connection

from forkyard.ledger.store import Ledger, driver_of
from forkyard.presence import asks
from forkyard.presence.pausing import is_paused
from forkyard.seats.prompts import Prompt, pending_states, read_prompts
from forkyard.seats.records import Seat, get_seat
from forkyard.seats.tables import PENDING
from forkyard.seats.turns.presence_updates import PresenceUpdates
from forkyard.seats.turns.recorder import Recorder
from forkyard.seats.turns.requests import Requests

T = TypeVar("T")

POLL_SECONDS = 0.2
# Polls are far closer than this, so a longer gap means that the machine slept.
LONGEST_STEP_SECONDS = 10.0
# The last event, and whether any since :after can have changed a seat's news. Nearly all cannot.
_SINCE = """
    SELECT (SELECT max(seq) FROM events), EXISTS (
        SELECT 1 FROM events WHERE seq > :after
        AND kind NOT IN ('seat.said', 'seat.tool_started', 'seat.tool_finished', 'agent.status')
        AND (subject = :seat OR kind NOT IN (
            'seat.filled', 'seat.occupied', 'seat.prompts_delivered', 'usage.recorded'
        ))
    )
"""


async def query(ledger: Ledger, read: Callable[[Connection], T]) -> T:
    """Read a snapshot, off the event loop."""

    def run() -> T:
        with ledger.read() as db:
            return read(db)

    return await asyncio.to_thread(run)


@dataclass
class TimeLimit:
    """Counts only the time in which the agent could work."""

    seconds: float
    clock: Callable[[], float] = time.monotonic
    used: float = 0.0
    _last: float | None = None

    def step(self, *, working: bool) -> None:
        now = self.clock()
        if working and self._last is not None and now - self._last < LONGEST_STEP_SECONDS:
            self.used += now - self._last
        self._last = now

    @property
    def reached(self) -> bool:
        return self.used >= self.seconds


@dataclass(frozen=True)
class News:
    seat: Seat
    paused: bool
    blocked: bool  # Also by a question through the MCP server.
    pending: dict[int, str]
    answers: dict[str, asks.Answer]


@dataclass
class Post:
    ledger: Ledger
    seat: Seat  # As last read.
    recorder: Recorder
    status: PresenceUpdates
    desk: Requests
    over_budget: Callable[[], bool] | None
    hands_off: bool
    _calls: set[int] = field(default_factory=set)
    # A successor that only repeats earlier calls would be replaced for ever, to no end.
    has_progressed: bool = True
    _last_read: tuple[int | None, News | None] = (None, None)

    def note_call(self, name: str, summary: str) -> None:
        call = hash((name, summary))
        self.has_progressed |= call not in self._calls
        self._calls.add(call)

    async def news(self) -> News:
        """Read the ledger, which works while it is locked for writing."""
        news = await asyncio.to_thread(self._read, list(self.desk.open))
        self.seat = news.seat
        return news

    async def pending(self) -> list[Prompt]:
        return await self.query(lambda db: read_prompts(db, self.seat.id, PENDING))

    async def query(self, read: Callable[[Connection], T]) -> T:
        return await query(self.ledger, read)

    async def is_over_budget(self) -> bool:
        return bool(self.over_budget and await asyncio.to_thread(self.over_budget))

    def _read(self, awaited: Collection[str]) -> News:
        agent = self.seat.agent
        with self.ledger.read() as db:
            after, news = self._last_read
            since = driver_of(db).execute(_SINCE, {"after": after, "seat": self.seat.id})
            [(seq, is_stale)] = since
            if is_stale or awaited or not news:
                news = News(
                    get_seat(db, self.seat.id),
                    is_paused(db, agent),
                    any(ask.agent == agent for ask in asks.open_asks(db, self.seat.run_id)),
                    pending_states(db, self.seat.id),
                    {ask: answer for ask in awaited if (answer := asks.answer_of(db, ask))},
                )
            self._last_read = seq, None if awaited else news
            return news
