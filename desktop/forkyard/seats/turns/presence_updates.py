"""Keeps a seat's presence true during a turn, without making the turn wait for a write."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

from forkyard.backends.events import ToolStarted
from forkyard.ledger.database import StorageError
from forkyard.ledger.store import Ledger
from forkyard.presence.attendance import Attendance
from forkyard.seats.records import Seat
from forkyard.seats.turns.workplace import LiveSession
from forkyard.system.text import first_line

log = logging.getLogger(__name__)

UPDATE_SECONDS = 1.0
RENEW_SECONDS = 30.0
_DOING = {"read": "reading", "edit": "editing", "command": "running", "search": "searching for"}


@dataclass(frozen=True)
class _Shown:
    backend: str
    text: str = ""
    fill: tuple[int | None, int | None, int] | None = None
    handoffs: int = 0


class PresenceUpdates:
    """Making one blocks, and so does closing it."""

    def __init__(self, ledger: Ledger, seat: Seat) -> None:
        self._attendance = Attendance(
            ledger,
            seat.agent,
            backend=seat.backend,
            project_id=seat.project_id,
            run_id=seat.run_id,
            seat=seat.id,
        )
        self._task = first_line(seat.task, 200)
        self._usual = "reviewing" if seat.role == "reviewer" else "working"
        self._wanted = self._shown = _Shown(seat.backend)
        self._renewed = -RENEW_SECONDS

    def doing(self, text: str | None = None) -> None:
        self._wanted = replace(self._wanted, text=text or self._usual)

    def calling(self, call: ToolStarted) -> None:
        verb = _DOING.get(call.kind)
        self.doing(first_line(f"{verb} {call.summary}" if verb else f"using {call.name}", 120))

    def follow(self, live: LiveSession, *, handed_off: bool = False) -> None:
        self._wanted = replace(
            self._wanted,
            backend=live.backend.id,
            fill=(live.tokens, live.window, live.at_percent),
            handoffs=self._wanted.handoffs + handed_off,
        )

    @asynccontextmanager
    async def busy(self) -> AsyncIterator[None]:
        """Busy for the whole turn, whatever its tools and subagents do."""
        self.doing()
        over = asyncio.Event()
        keeper = asyncio.create_task(self._keep_up(over))
        try:
            yield
        finally:
            over.set()
            await keeper

    def close(self) -> None:
        self._attendance.close()

    async def _keep_up(self, over: asyncio.Event) -> None:
        ended = asyncio.create_task(over.wait())
        while not over.is_set():
            await self._write(in_turn=True)
            await asyncio.wait([ended], timeout=UPDATE_SECONDS)
        await self._write(in_turn=False)

    async def _write(self, *, in_turn: bool) -> None:
        due = time.monotonic() - self._renewed >= RENEW_SECONDS
        if due or self._wanted != self._shown or not in_turn:
            try:
                await asyncio.to_thread(self._show, self._wanted, due, in_turn)
            except StorageError as error:
                log.warning("The status of %s is not stored: %s", self._attendance.agent, error)

    def _show(self, wanted: _Shown, due: bool, in_turn: bool) -> None:
        if wanted.backend != self._shown.backend:
            self._attendance.set_backend(wanted.backend)
        if wanted.handoffs != self._shown.handoffs:
            self._attendance.request(new_session=True)
        if wanted.fill and wanted.fill != self._shown.fill:
            self._attendance.set_fill(*wanted.fill)
        if not in_turn:
            self._attendance.clear_status()
            wanted = replace(wanted, text="")
        elif due or wanted.text != self._shown.text:
            self._attendance.set_status("working", wanted.text, self._task)
            self._renewed = time.monotonic()
        self._shown = wanted
