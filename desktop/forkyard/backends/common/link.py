"""A running agent program that reads and writes one JSON object a line."""

import asyncio
import json
from collections.abc import Awaitable, Coroutine
from contextlib import suppress
from typing import Any, Protocol, TypeVar

from forkyard.backends.common.clipping import Clip
from forkyard.backends.common.pacing import PacedReader
from forkyard.backends.common.wire import Json
from forkyard.backends.events import AgentEvent, Notice
from forkyard.backends.failures import TurnFailedError
from forkyard.hosts.interface import HostLostError, Process, read_lines
from forkyard.system.text import first_line

T = TypeVar("T")
_EXIT_SECONDS = 1.5
_ERROR_LINE_LIMIT = 64 * 1024


class Listener(Protocol):
    def receive(self, message: Json) -> None: ...

    def on_stderr(self, line: str) -> None:
        """A line of stderr."""

    def emit(self, event: AgentEvent) -> None: ...

    async def wait_for_consumer(self) -> None: ...


class Link:
    def __init__(self, name: str, process: Process, listener: Listener) -> None:
        self.process = process
        self._name, self._listener = name, listener
        self._output = PacedReader(process.stdout)
        self._errors = Clip(3000)
        self._tasks: set[asyncio.Task[Any]] = set()
        self._reading = self.start(self._read())
        self._overhearing = self.start(self._on_stderr())
        self.start(self._watch())

    @property
    def alive(self) -> bool:
        return not self._reading.done() and self.process.exit_code is None

    def send(self, message: dict[str, Any]) -> None:
        self._output.expect_reply()
        # A program that is gone is noticed by the reader.
        if not self.process.stdin.is_closing():
            self.process.stdin.write(json.dumps(message).encode() + b"\n")

    def start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Run `work` beside the reader, for as long as the program lives."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def wait_for(self, reply: Awaitable[T]) -> T:
        """The reply; or, if the program ends first, an error with its last words."""
        waiting = asyncio.ensure_future(reply)
        try:
            await asyncio.wait([waiting, self._reading], return_when=asyncio.FIRST_COMPLETED)
            # The last line may have been the reply, still on its way to the waiter.
            await asyncio.wait([waiting], timeout=0.1)
            if waiting.done():
                return waiting.result()
        finally:
            waiting.cancel()
        raise await self._reason_gone()

    async def close(self) -> None:
        """Let the program save its session and exit, then end whatever is left."""
        self.process.remember_descendants()
        self.process.stdin.close()
        try:
            with suppress(TimeoutError, HostLostError):
                await asyncio.wait_for(self.process.wait(), _EXIT_SECONDS)
        finally:
            for task in self._tasks:
                task.cancel()
            await self.process.end()

    async def _reason_gone(self) -> TurnFailedError:
        if not self._reading.cancelled():
            self._reading.result()
        how = "closed its output"
        with suppress(TimeoutError):
            how = f"exited with status {await asyncio.wait_for(self.process.wait(), 5)}"
        await asyncio.wait([self._overhearing], timeout=1)
        return TurnFailedError(f"{self._name} {how} before its turn ended.\n{self._errors}")

    async def _read(self) -> None:
        async for line in read_lines(self._output, self._skip_long_line):
            if (message := Json.parse(line)).fields:
                self._listener.receive(message)
            elif words := first_line(line[:400].decode(errors="replace")):
                self._errors.add(f"{words}\n")
                self._listener.emit(Notice(f"Skipped a line that is not a message: {words}"))
            await self._listener.wait_for_consumer()
            if not self._output.is_resting:
                await asyncio.sleep(0)  # A full pipe never blocks, and would starve other tasks.

    def _skip_long_line(self) -> None:
        self._listener.emit(Notice("Skipped a line of output over the limit of 64 MB."))

    async def _on_stderr(self) -> None:
        assert self.process.stderr
        async for raw in read_lines(self.process.stderr, lambda: None, _ERROR_LINE_LIMIT):
            line = raw.decode(errors="replace")
            self._errors.add(f"{line}\n")
            self._listener.on_stderr(line)

    async def _watch(self) -> None:
        # A child left in the background holds the pipe open, so its end may never come.
        with suppress(HostLostError):
            await self.process.wait()
        await asyncio.wait([self._reading], timeout=_EXIT_SECONDS)
        self.process.release()
