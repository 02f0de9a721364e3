"""One agent's connection to the core, for a server that must not block."""

import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TypeVar

import anyio
from anyio.to_thread import run_sync

from forkyard.api import tools
from forkyard.api.client import Client
from forkyard.api.requests import Call
from forkyard.api.values.agents import DECLINED, Answer

POLL_SECONDS = 0.2
HEARTBEAT_SECONDS = 15

T = TypeVar("T")
Heartbeat = Callable[[float], Awaitable[None]]


class McpConnection:
    def __init__(self, agent: str, project_id: str | None) -> None:
        self._core = Client()
        self.caller = self._core.call(tools.connect(agent, project_id, Path.cwd().resolve()))

    async def call(self, call: Call[T]) -> T:
        return await run_sync(self._core.call, call)

    async def ask(self, question: str, options: list[str], heartbeat: Heartbeat) -> str:
        ask_id = await self.call(tools.ask(self.caller, question, options))
        answer = await self.answer_to(ask_id, heartbeat)
        await self.call(tools.note_call(self.caller))
        return answer.text if answer else DECLINED

    async def answer_to(self, ask_id: str, heartbeat: Heartbeat | None = None) -> Answer | None:
        try:
            return await self.poll(tools.answer_of(ask_id), heartbeat=heartbeat)
        finally:
            with anyio.CancelScope(shield=True):
                await self.call(tools.withdraw(ask_id))

    async def wait(self, seconds: float, heartbeat: Heartbeat) -> str:
        start = await self.call(tools.begin_wait(self.caller))
        try:
            await self.poll(tools.has_news(self.caller, start), seconds, heartbeat)
        finally:
            with anyio.CancelScope(shield=True):
                await self.call(tools.end_wait(self.caller))
        return await self.call(tools.take_news(self.caller, start))

    async def poll(
        self, call: Call[T], seconds: float = float("inf"), heartbeat: Heartbeat | None = None
    ) -> T:
        """Until the result is true, or the time is up."""
        started = last_beat = time.monotonic()
        while not (found := await self.call(call)):
            now = time.monotonic()
            if now - started >= seconds:
                break
            if heartbeat and now - last_beat >= HEARTBEAT_SECONDS:
                last_beat = now
                await heartbeat(now - started)
            await anyio.sleep(min(POLL_SECONDS, started + seconds - now))
        return found

    def close(self) -> None:
        self._core.call(tools.disconnect(self.caller))
        self._core.close()
