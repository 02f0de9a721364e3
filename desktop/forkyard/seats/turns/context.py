"""What stays the same for as long as a driver has a seat."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from forkyard.ledger.store import Ledger
from forkyard.seats.host_requests import HostRequests
from forkyard.seats.records import SeatIdentity
from forkyard.seats.turns.presence_updates import PresenceUpdates
from forkyard.seats.turns.recorder import Recorder
from forkyard.seats.turns.requests import Requests


@dataclass(frozen=True)
class SeatContext:
    ledger: Ledger
    seat: SeatIdentity
    recorder: Recorder
    presence: PresenceUpdates
    requests: Requests
    host_requests: HostRequests
    over_budget: Callable[[], bool] | None  # It may block.

    async def is_over_budget(self) -> bool:
        return bool(self.over_budget and await asyncio.to_thread(self.over_budget))
