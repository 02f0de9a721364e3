"""What all sessions share: a turn's stream of events, its failures, interrupts and asks."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import TypeVar

from forkyard.backends.common.clipping import MESSAGE_LIMIT, Clip, clipped
from forkyard.backends.events import (
    AgentEvent,
    FailureKind,
    Notice,
    PermissionAsked,
    QuestionAsked,
    Said,
    SessionStarted,
    ToolFinished,
    TurnEnded,
)
from forkyard.backends.failures import TurnFailedError
from forkyard.backends.interface import SessionSpec
from forkyard.backends.program import Program
from forkyard.hosts.interface import HostLostError, ProgramMissingError
from forkyard.hosts.sandbox.host import SandboxHost
from forkyard.system.errors import ForkyardError, explain
from forkyard.system.text import storable
from forkyard.system.threads import blocking

STOP_SECONDS = 6.0
_BACKLOG = 200
_NOTICES_PER_TURN = 50
_MAY_BE_SIGN_IN = (FailureKind.NOT_SIGNED_IN, FailureKind.OTHER)  # opencode hides the status.
_GO_ON = "An expired sign-in interrupted you. Go on from where you were. This was the request:"
E = TypeVar("E", bound=AgentEvent)


class BaseSession(ABC):
    def __init__(self, program: Program, spec: SessionSpec) -> None:
        self.program, self.spec = program, spec
        self.model = spec.model or program.model
        self.session_id = spec.resume
        self.stopping = asyncio.Event()
        self._events: deque[AgentEvent] = deque()
        self._arrived, self._taken = asyncio.Event(), asyncio.Event()
        self._hurries = self._notices = 0
        self._asks: dict[str, asyncio.Future[bool | str]] = {}
        self._message_id, self._message = "", Clip(MESSAGE_LIMIT)
        self._work: asyncio.Task[TurnEnded] | None = None
        self._announced: SessionStarted | None = None
        self._given_up: TurnFailedError | None = None
        self._closed = False
        self.reasons: dict[str, str] = {}  # Of denials that the agent has not been told yet.

    @abstractmethod
    async def take_turn(self, prompt: str, attachments: Sequence[Path]) -> None:
        """Emit the turn's events and return at its end, or raise TurnFailedError."""

    async def request_stop(self) -> bool:
        """Ask the program to end its turn. False if it cannot be asked."""
        return False

    @abstractmethod
    async def end_program(self) -> None:
        """End the program and what it started. A later turn starts it again."""

    async def after_turn(self) -> None:  # noqa: B027
        """Emit what is only known afterwards, however the turn ended."""

    def turn(self, prompt: str, attachments: Sequence[Path] = ()) -> AsyncIterator[AgentEvent]:
        self.stopping.clear()
        return self._events_of(storable(prompt), attachments)

    async def steer(self, text: str) -> bool:
        return False

    async def interrupt(self) -> None:
        self.stopping.set()

    async def decide(self, request_id: str, allow: bool, reason: str = "") -> None:
        self.settle(request_id, allow)
        if reason and not allow:
            self.reasons[request_id] = storable(reason)

    async def answer(self, request_id: str, text: str) -> None:
        self.settle(request_id, storable(text))

    async def close(self) -> None:
        self._closed = True
        self.stopping.set()
        with self.hurrying():
            try:
                if self._work:
                    await asyncio.wait([self._work], timeout=STOP_SECONDS / 2)
            finally:
                if self._work:
                    self._work.cancel()
                await self.end_program()

    @property
    def in_turn(self) -> bool:
        return bool(self._work and not self._work.done() and not self.stopping.is_set())

    def emit(self, event: AgentEvent) -> None:
        if isinstance(event, Said):
            if not (text := self._shown_part(event)):
                return
            event = replace(event, text=text)
        elif isinstance(event, ToolFinished):
            event = replace(event, output=clipped(event.output))
        elif isinstance(event, SessionStarted):
            if event == self._announced:
                return
            self._announced, self.session_id = event, event.session_id
        elif isinstance(event, Notice):
            self._notices += 1
            if self._notices > _NOTICES_PER_TURN:
                return
        self._events.append(_storable(event))
        self._arrived.set()

    def give_up(self, error: TurnFailedError) -> None:
        """Stop the turn with this failure: the program would go on retrying for minutes."""
        if self.in_turn:
            self._given_up = error
            self.stopping.set()

    def restate_answer(self, text: str) -> None:
        """For a protocol that names the final answer; else it is the last message."""
        self._message_id, self._message = "", Clip(MESSAGE_LIMIT)
        self._message.add(text)

    async def wait_for_consumer(self) -> None:
        """Wait for a slow consumer, so that a flood stays in the pipe and not in memory."""
        while len(self._events) > _BACKLOG and not self._hurries:
            self._taken.clear()
            await self._taken.wait()

    @contextmanager
    def hurrying(self) -> Iterator[None]:
        """Read on without waiting for the consumer, which is itself waiting for the program."""
        self._hurries += 1
        self._taken.set()
        try:
            yield
        finally:
            self._hurries -= 1

    async def ask(self, event: PermissionAsked | QuestionAsked) -> bool | str:
        """The user's decision or words. False if the turn ends first."""
        if not self.in_turn:
            return False
        reply: asyncio.Future[bool | str] = asyncio.get_running_loop().create_future()
        self._asks[event.request_id] = reply
        self.emit(event)
        try:
            return await reply
        finally:
            self._asks.pop(event.request_id, None)

    async def permitted(self, event: PermissionAsked) -> bool:
        if self.spec.read_only:
            return False
        return self.spec.permissions != "ask" or await self.ask(event) is True

    async def reply_to(self, question: QuestionAsked) -> str:
        reply = self.spec.permissions == "ask" and await self.ask(question)
        return reply if isinstance(reply, str) else "No one is here to answer. Decide yourself."

    def settle(self, request_id: str, reply: bool | str) -> None:
        if (waiting := self._asks.get(request_id)) and not waiting.done():
            waiting.set_result(reply)

    def _shown_part(self, said: Said) -> str:
        if said.subagent:
            return clipped(said.text)
        if said.message_id != self._message_id:
            self._message_id, self._message = said.message_id, Clip(MESSAGE_LIMIT)
        room = MESSAGE_LIMIT - self._message.length
        self._message.add(said.text)
        if 0 <= room < len(said.text):
            return f"{said.text[:room]}\n[The rest of this message is in the transcript.]"
        return said.text if room > 0 else ""

    async def _events_of(
        self, prompt: str, attachments: Sequence[Path]
    ) -> AsyncIterator[AgentEvent]:
        if self._work and not self._work.done():
            # The last turn was abandoned. Its end must not pass for this one's.
            self.stopping.set()
            with self.hurrying():
                await asyncio.wait([self._work])
            self.stopping.clear()
        self.restate_answer("")
        self._notices, self._given_up = 0, None
        work = self._work = asyncio.create_task(self._over_renewal(prompt, attachments))
        work.add_done_callback(self._wake)
        while self._events or not work.done():
            if self._events:
                self._taken.set()
                yield self._events.popleft()
            else:
                self._arrived.clear()
                await self._arrived.wait()
        yield TurnEnded("", interrupted=True) if work.cancelled() else work.result()

    def _wake(self, work: asyncio.Task[TurnEnded]) -> None:
        if not work.cancelled():
            work.exception()  # An abandoned turn has no one to raise to.
        self._arrived.set()

    async def _over_renewal(self, prompt: str, attachments: Sequence[Path]) -> TurnEnded:
        """A sandbox's sign-in is renewed outside it, and the program may meet the gap."""
        lent = await self._lent_sign_in()
        ended = await self._supervise(prompt, attachments)
        while lent and ended.failure and ended.failure.kind in _MAY_BE_SIGN_IN:
            if self._given_up and not self._closed:
                self.stopping.clear()
            before, lent, self._given_up = lent, await self._lent_sign_in(), None
            if not lent or lent == before:
                break
            await self.end_program()
            self.emit(Notice("The sign-in was renewed. The turn goes on."))
            ended = await self._supervise(f"{_GO_ON}\n\n{prompt}", attachments)
        return ended

    async def _lent_sign_in(self) -> list[bytes]:
        if isinstance(host := self.spec.host, SandboxHost) and (agent := host.agent):
            with suppress(ForkyardError, OSError):  # The program's start will tell of it.
                files = (await blocking(agent.needs)).sign_in.values()
                return [content for read in files if (content := await blocking(read))]
        return []

    async def _supervise(self, prompt: str, attachments: Sequence[Path]) -> TurnEnded:
        if self._closed or self.stopping.is_set():
            return TurnEnded("", interrupted=True)
        turn = asyncio.create_task(self.take_turn(prompt, attachments))
        stop = asyncio.create_task(self.stopping.wait())
        try:
            await asyncio.wait([turn, stop], return_when=asyncio.FIRST_COMPLETED)
            interrupted = not turn.done()
            if interrupted:
                await self._stop(turn)
        finally:
            turn.cancel()
            stop.cancel()
            self._dismiss_asks()
            await asyncio.wait([turn])
        error = None if turn.cancelled() else turn.exception()
        if isinstance(error, HostLostError):
            raise error
        if not self._closed:
            await self.after_turn()
        answer = storable(str(self._message))
        error = self._given_up or (None if interrupted else error)
        if error is None:
            return TurnEnded(answer, interrupted)
        return TurnEnded(answer, failure=_explained(error).failure(self.program, time.time()))

    async def _stop(self, turn: asyncio.Task[None]) -> None:
        with self.hurrying(), suppress(TimeoutError, TurnFailedError):
            async with asyncio.timeout(STOP_SECONDS):
                if await self.request_stop():
                    self._dismiss_asks()
                    await asyncio.wait([turn])
        if not turn.done():
            turn.cancel()
            await asyncio.wait([turn])
            await self.end_program()

    def _dismiss_asks(self) -> None:
        for request_id in self._asks:
            self.settle(request_id, False)


def _explained(error: BaseException) -> TurnFailedError:
    if isinstance(error, TurnFailedError):
        return error
    if isinstance(error, ProgramMissingError):
        return TurnFailedError(str(error), kind=FailureKind.NOT_INSTALLED)
    return TurnFailedError(explain(error), kind=FailureKind.OTHER)


def _storable(event: E) -> E:
    """JSON can carry half of a surrogate pair, which nothing downstream can store."""
    for field in fields(event):
        value = getattr(event, field.name)
        if isinstance(value, str) and not value.isascii():
            event = replace(event, **{field.name: storable(value)})  # type: ignore[arg-type]
        elif isinstance(value, tuple):
            event = replace(event, **{field.name: tuple(map(storable, value))})  # type: ignore[arg-type]
    return event
