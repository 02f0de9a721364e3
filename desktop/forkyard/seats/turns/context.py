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
from forkyard.seats.turns.workplace import LiveSession
from forkyard.usage.budgets import BudgetStop

# It is given the model that is about to be asked, if that must have a price. It may block.
BudgetCheck = Callable[[str | None], BudgetStop | None]


@dataclass(frozen=True)
class SeatContext:
    ledger: Ledger
    seat: SeatIdentity
    recorder: Recorder
    presence: PresenceUpdates
    requests: Requests
    host_requests: HostRequests
    budget: BudgetCheck | None

    async def budget_stop(self, live: LiveSession) -> BudgetStop | None:
        if not self.budget:
            return None
        await self.recorder.flush()
        next_model = (
            (live.model or live.asked_model) if live.backend.capabilities.needs_price else None
        )
        return await asyncio.to_thread(self.budget, next_model)
