"""Reads what other processes can change about a seat: prompts, pauses, answers and handoffs."""

import asyncio
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import TypeVar

from sqlalchemy import Connection

from forkyard.ledger.store import Ledger, driver_of
from forkyard.presence import asks
from forkyard.presence.pausing import is_paused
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


class Poller:
    """Only reads, so it works while the ledger is locked for writing."""

    def __init__(self, ledger: Ledger, seat: Seat) -> None:
        self._ledger, self._seat = ledger, seat
        self._last_read: tuple[int | None, SeatState | None] = (None, None)

    @property
    def seat(self) -> Seat:
        """As of the last poll."""
        return self._seat

    async def poll(self, awaited: Collection[str] = ()) -> SeatState:
        """The seat's state, with the answers to those of the `awaited` requests that have one."""
        state = await asyncio.to_thread(self._read, list(awaited))
        self._seat = state.seat
        return state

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
