"""Reads what other processes can change about a seat: prompts, pauses, answers and handoffs."""

import asyncio
import time
import weakref
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import TypeVar

from sqlalchemy import Connection

from forkyard.ledger.store import Ledger, driver_of
from forkyard.presence import asks
from forkyard.presence.pausing import is_paused
from forkyard.presence.tables import EVERYONE
from forkyard.seats.prompts import Prompt, pending_states, read_prompts
from forkyard.seats.records import Seat, get_seat
from forkyard.seats.tables import PENDING

T = TypeVar("T")

POLL_SECONDS = 0.2
# The last event, and whether any since :after can have changed a seat's state. Nearly all cannot.
_SINCE = """
    SELECT (SELECT max(seq) FROM events), EXISTS (
        SELECT 1 FROM events WHERE seq > :after
        AND kind NOT IN ('seat.said', 'seat.tool_started', 'seat.tool_finished', 'agent.status')
        AND (subject = :seat OR kind NOT IN (
            'seat.filled', 'seat.occupied', 'seat.prompts_delivered', 'usage.recorded'
        ))
    )
"""
_CHANGES = """
    SELECT subject, seq,
        kind NOT IN ('seat.said', 'seat.tool_started', 'seat.tool_finished', 'agent.status')
    FROM events WHERE seq > ? ORDER BY seq
"""


async def query(ledger: Ledger, read: Callable[[Connection], T]) -> T:
    """Read a snapshot, off the event loop."""

    def run() -> T:
        with ledger.read() as db:
            return read(db)

    return await asyncio.to_thread(run)


@dataclass(frozen=True)
class SeatState:
    seat: Seat
    paused: bool
    blocked: bool  # Also by a question through the MCP server.
    pending: dict[int, str]  # The state of each pending prompt.
    answers: dict[str, asks.Answer]


class _Pulse:
    """One look at the ledger, for all the seats that this process drives."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._looked_at = weakref.proxy(ledger), 0.0
        self._first = self._seq = ledger.last_seq()
        self._changes: dict[str, int] = {}

    def last_change(self, subjects: Collection[str]) -> int:
        if time.monotonic() - self._looked_at >= POLL_SECONDS / 2:
            self._looked_at = time.monotonic()
            with self._ledger.read() as db:
                for subject, seq, matters in driver_of(db).execute(_CHANGES, [self._seq]):
                    self._seq = seq
                    if matters:
                        self._changes[subject] = seq
        return max(self._changes.get(subject, self._first) for subject in subjects)


_pulses: weakref.WeakKeyDictionary[Ledger, _Pulse] = weakref.WeakKeyDictionary()


def _pulse(ledger: Ledger) -> _Pulse:
    if ledger not in _pulses:
        _pulses[ledger] = _Pulse(ledger)
    return _pulses[ledger]


class Poller:
    """Only reads, so it works while the ledger is locked for writing."""

    def __init__(self, ledger: Ledger, seat: Seat) -> None:
        self._ledger, self._seat = ledger, seat
        self._last_read: tuple[int | None, SeatState | None] = (None, None)

    @property
    def seat(self) -> Seat:
        """The seat as of the last poll."""
        return self._seat

    async def poll(self, awaited: Collection[str] = ()) -> SeatState:
        """The seat's state, with the answers to those of the `awaited` requests that have one."""
        state = await asyncio.to_thread(self._read, list(awaited))
        self._seat = state.seat
        return state

    async def watch(self, awaited: Collection[str] = ()) -> SeatState:
        """Like `poll`, but it may be a moment behind, and costs nothing while nothing happens."""
        seq, state = self._last_read
        subjects = (self._seat.id, self._seat.agent, EVERYONE)
        if state and not awaited and _pulse(self._ledger).last_change(subjects) <= (seq or 0):
            return state
        return await self.poll(awaited)

    async def pending(self) -> list[Prompt]:
        return await query(self._ledger, lambda db: read_prompts(db, self._seat.id, PENDING))

    def _read(self, awaited: Collection[str]) -> SeatState:
        seat = self._seat
        with self._ledger.read() as db:
            after, state = self._last_read
            [(seq, is_stale)] = driver_of(db).execute(_SINCE, {"after": after, "seat": seat.id})
            if is_stale or awaited or not state:
                state = SeatState(
                    get_seat(db, seat.id),
                    is_paused(db, seat.agent),
                    any(ask.agent == seat.agent for ask in asks.open_asks(db, seat.run_id)),
                    pending_states(db, seat.id),
                    {ask: answer for ask in awaited if (answer := asks.answer_of(db, ask))},
                )
            self._last_read = seq, None if awaited else state
            return state
