"""A session held by a program that stays up between turns."""

import asyncio
import os
import re
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from forkyard.backends.attachments import Message, attach
from forkyard.backends.common.link import Link
from forkyard.backends.common.mcp_relay import McpRelay
from forkyard.backends.common.session import BaseSession
from forkyard.backends.common.wire import Json
from forkyard.backends.events import FailureKind, Notice
from forkyard.backends.failures import TurnFailedError
from forkyard.backends.interface import SessionSpec
from forkyard.backends.program import Program
from forkyard.system.text import first_line

START_SECONDS = 180
# A first 401 can be cured by a fresh token, and a first 429 by a pause.
_FUTILE_AFTER = {401: 2, 429: 3, 503: 3, 529: 3}
LONG_WAIT = 30  # Seconds. Past it the queue waits, not the program.
# An agent would take "/login returns 500" for one of its own commands.
NOT_A_COMMAND = "The user writes:\n\n"
_COMMAND = re.compile(r"\s*[/$](\S*)")


class LinkedSession(BaseSession):
    def __init__(self, program: Program, spec: SessionSpec) -> None:
        super().__init__(program, spec)
        self.folder = spec.cwd  # Where the program starts.
        self.attached: set[str] = set()
        self.unread: dict[str, str] = {}  # Steering that the model has not seen yet.
        self._link: Link | None = None
        self._ready = False
        self._servers = spec.mcp_servers
        self._relay: McpRelay | None = None

    @abstractmethod
    async def start(self) -> None:
        """Call `spawn`, then open the session `session_id`, or a new one."""

    @abstractmethod
    async def converse(self, message: Message) -> None: ...

    @abstractmethod
    def receive(self, message: Json) -> None: ...

    async def offers(self, command: str) -> bool:
        """Whether this is one of the agent's skills or custom commands."""
        return True

    def on_stderr(self, line: str) -> None:
        pass

    @property
    def link(self) -> Link:
        assert self._link
        return self._link

    @property
    def ready(self) -> bool:
        return self._ready and self.link.alive

    @property
    def attached_folders(self) -> list[str]:
        return sorted({os.path.dirname(path) for path in self.attached})

    async def spawn(self, arguments: Sequence[str], env: Mapping[str, str]) -> None:
        process = await self.spec.host.spawn(
            [*self.program.command, *arguments], cwd=self.folder, env={**self.program.env, **env}
        )
        self._link = Link(self.program.id, process, self)

    async def take_turn(self, prompt: str, attachments: Sequence[Path]) -> None:
        message = await attach(self.spec.host, prompt, attachments, images=True)
        readable = self.attached_folders
        self.attached.update(message.paths)
        # A read-only session is told at its start which other folders it may read.
        if not self.ready or (self.spec.read_only and readable != self.attached_folders):
            await self.end_program()
            await self._start_in_time()
        text = "\n\n".join([*self.unread.values(), message.text])
        self.unread.clear()
        if (command := _COMMAND.match(text)) and not await self.offers(command[1]):
            text = f"{NOT_A_COMMAND}{text}"
        await self.converse(replace(message, text=text))
        # For a protocol whose denials carry no words.
        while self.reasons and self.in_turn:
            await self.converse(Message(self.take_reasons()))

    def take_reasons(self) -> str:
        reasons, self.reasons = self.reasons, {}
        return "\n\n".join(f"The user denied a request, and says: {r}" for r in reasons.values())

    async def end_program(self) -> None:
        self._ready = False
        try:
            if link := self._link:
                with self.hurrying():
                    await link.close()
                self._link = None
        finally:
            relay, self._relay = self._relay, None
            if relay:
                await relay.close()

    def note_retry(self, attempt: int, status: int | None, words: str, wait: float = 0) -> bool:
        """Tell the user of a retry. True if more of them are futile."""
        cause = f"HTTP {status}: {words}" if status else words
        self.emit(Notice(f"The model request failed ({first_line(cause, 300)}). Retry {attempt}."))
        if TurnFailedError(words, status=status).kind == FailureKind.BILLING:
            return True
        return status in _FUTILE_AFTER and (attempt >= _FUTILE_AFTER[status] or wait > LONG_WAIT)

    async def _start_in_time(self) -> None:
        try:
            async with asyncio.timeout(START_SECONDS):
                if self._servers and not self.spec.host.runs_forkyard:
                    self._relay = McpRelay(self.spec.host, self._servers)
                    self.spec = replace(self.spec, mcp_servers=await self._relay.open())
                await self.start()
        except TimeoutError:
            raise TurnFailedError(
                f"{self.program.id} did not start in {START_SECONDS} seconds. Run it once in a "
                "terminal: it may be waiting for a sign-in.",
                kind=FailureKind.OTHER,
            ) from None
        self._ready = True
