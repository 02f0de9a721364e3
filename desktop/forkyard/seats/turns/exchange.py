"""One message to a session, and all that it does until its turn ends."""

import asyncio
from dataclasses import asdict, dataclass
from typing import Any

from ulid import ULID

from forkyard.backends import events as agent
from forkyard.ledger.events import Event
from forkyard.seats import events
from forkyard.seats.commands import remember_commands
from forkyard.seats.output import MESSAGE_HEAD, OUTPUT_HEAD, TurnOutput, shortened
from forkyard.seats.turns.context import SeatContext
from forkyard.seats.turns.delivery import Message
from forkyard.seats.turns.poller import POLL_SECONDS, Poller, SeatState
from forkyard.seats.turns.turn import Turn
from forkyard.seats.turns.workplace import LiveSession
from forkyard.usage.events import QuotaReported, UsageRecorded, Window

# Any of these shows that a model has read the message.
_SIGNS_OF_LIFE = (
    *(agent.Said, agent.ToolStarted, agent.Used),
    *(agent.PermissionAsked, agent.QuestionAsked),
)


@dataclass(frozen=True)
class Ended:
    answer: str
    failure: agent.Failure | None
    stop: events.Stop | None


class Exchange:
    """Records the stream, and stops it for a pause or the time limit. Subclasses add the rest."""

    may_ask = False
    shows_words = False

    def __init__(self, context: SeatContext, poller: Poller, turn: Turn, live: LiveSession) -> None:
        self.context, self.poller, self.turn, self.live = context, poller, turn, live
        self.was_read = False
        self.stop: events.Stop | None = None
        self.running: dict[str, agent.ToolStarted] = {}
        self._output = TurnOutput(context.seat.label)

    async def run(self, message: Message) -> Ended:
        self.turn.limit.step(working=False)
        stream = asyncio.create_task(self._follow(message))
        watch = asyncio.create_task(self._watch())
        try:
            await asyncio.wait([stream, watch], return_when=asyncio.FIRST_COMPLETED)
            if watch.done():
                watch.result()
            ended = stream.result()
        finally:
            stream.cancel()
            watch.cancel()
        await self.context.requests.withdraw(blocking=True)
        if not ended.interrupted:
            return Ended(ended.answer, ended.failure, None)
        if self.stop:
            return Ended(ended.answer, None, self.stop)
        words = f"{self.live.backend.id} stopped its turn without being asked to."
        return Ended(ended.answer, agent.Failure(agent.FailureKind.OTHER, words), None)

    def record(self, event: Event) -> None:
        self.context.recorder.add(event, self.live.id)

    async def interrupt(self, why: events.Stop) -> None:
        if not self.stop:
            self.stop = why
            await self.live.session.interrupt()

    def on_read(self) -> None:
        """The first sign that a model has the message."""

    async def on_event(self, event: agent.AgentEvent) -> None:
        """After the event is recorded."""

    async def on_poll(self, state: SeatState) -> None:
        """On each look at the ledger, until the exchange is stopped."""

    def on_fill(self) -> None:
        """The session has reported its fill."""

    def record_fill(self, *, starting: bool = False) -> None:
        live = self.live
        if live.tokens is not None:
            self.context.presence.follow(live)
            self.record(
                events.FillReported(
                    tokens=live.tokens,
                    window=live.window,
                    at_percent=live.at_percent,
                    starting=starting,
                )
            )

    def record_occupant(self) -> None:
        live = self.live
        live.seated = True
        self.record(
            events.Occupied(
                backend=live.backend.id, model=live.model, transcript_path=live.transcript_path
            )
        )

    async def _follow(self, message: Message) -> agent.TurnEnded:
        async for event in self.live.session.turn(message.text, message.attachments):
            ended = event if isinstance(event, agent.TurnEnded) else None
            completed = ended and not (ended.failure or ended.interrupted)
            if not self.was_read and (completed or isinstance(event, _SIGNS_OF_LIFE)):
                self.was_read = True
                self.live.id = self.live.id or str(ULID())
                self.on_read()
            if ended:
                return ended
            await self._take(event)
            await self.on_event(event)
            await self.context.recorder.keep_up()
        return agent.TurnEnded("", interrupted=True)

    async def _take(self, event: agent.AgentEvent) -> None:
        live, requests = self.live, self.context.requests
        match event:
            case agent.SessionStarted():
                self._session_started(event)
            case agent.Said() if self.shows_words:
                if said := self._output.said(event):
                    self.record(said)
            case agent.ToolStarted():
                self._call_started(event)
            case agent.ToolFinished():
                call = self.running.pop(event.call_id, None)
                if call:
                    self.turn.edit_denied |= event.denied and call.kind == "edit"
                    self.turn.looks.add(call, event)
                self.record(self._output.finished(event))
                if not self.running:
                    self.context.presence.doing()
            case agent.Used():
                self.record(self._usage(event))
            case agent.Filled():
                live.tokens, live.window = event.tokens, event.window
                self.on_fill()
            case agent.PermissionAsked():
                await requests.permission(live, event, may_ask=self.may_ask)
            case agent.QuestionAsked():
                await requests.question(live, event, may_ask=self.may_ask)
            case agent.Notice():
                self.record(events.Noticed(text=shortened(event.text, OUTPUT_HEAD)))
                self.turn.notes += [event.text] if event.lasting else []
            case agent.Planned():
                self.record(events.TodosChanged(todos=[(t.text, t.state) for t in event.todos]))
            case agent.CommandsOffered():
                await asyncio.to_thread(remember_commands, live.backend.id, event.commands)
            case agent.LimitsReported():
                windows = [Window(**asdict(window)) for window in event.windows]
                self.record(QuotaReported(backend=live.backend.id, windows=windows))

    def _session_started(self, started: agent.SessionStarted) -> None:
        live = self.live
        before = (live.id, live.model, live.transcript_path)
        # A backend with no memory names a new session in each process.
        if live.backend.capabilities.resume or not live.id:
            live.id = started.session_id
        live.model = started.model or live.model
        live.transcript_path = started.transcript_path or live.transcript_path
        if live.seated and before != (live.id, live.model, live.transcript_path):
            self.record_occupant()

    def _call_started(self, call: agent.ToolStarted) -> None:
        self.running[call.call_id] = call
        self.context.presence.calling(call)
        self.record(
            events.CallStarted(
                call=self._output.call_id(call.call_id),
                name=call.name,
                tool_kind=call.kind,
                summary=shortened(call.summary, MESSAGE_HEAD),
                reads=call.reads,
                subagent=call.subagent,
                patch=call.patch,
            )
        )

    def _usage(self, used: agent.Used) -> UsageRecorded:
        seat = self.context.seat
        figures: dict[str, Any] = asdict(used)
        return UsageRecorded(
            request=figures.pop("request_id"),
            backend=self.live.backend.id,
            session=self.live.id,
            run=seat.run_id or seat.goal_id,
            project=seat.project_id,
            role=self.turn.role,
            **figures,
        )

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS if self.context.requests.open else 2 * POLL_SECONDS)
            state = await self.poller.watch(self.context.requests.open)
            self.turn.limit.step(working=not state.blocked)
            await self.context.requests.pass_on(state.answers, self.turn)
            if self.turn.limit.reached:
                await self.interrupt("timed_out")
            elif state.paused and self.live.backend.capabilities.interrupt:
                await self.interrupt("paused")
            elif not self.stop:
                await self.on_poll(state)
