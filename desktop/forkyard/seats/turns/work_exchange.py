"""An exchange in which the agent works: it can be steered, and stopped for a handoff."""

from dataclasses import replace

from forkyard.backends import events as agent
from forkyard.seats import events
from forkyard.seats.handoffs.events import Reason
from forkyard.seats.handoffs.threshold import is_full
from forkyard.seats.output import MESSAGE_HEAD, shortened
from forkyard.seats.tables import PromptState
from forkyard.seats.turns.context import SeatContext
from forkyard.seats.turns.delivery import Message, size_of
from forkyard.seats.turns.exchange import Ended, Exchange
from forkyard.seats.turns.poller import Poller, SeatState
from forkyard.seats.turns.turn import Turn
from forkyard.seats.turns.workplace import LiveSession


def reason_to_hand_off(live: LiveSession) -> Reason | None:
    if live.compacted:
        return "compaction"
    full = is_full(live.tokens, live.window, live.at_percent, live.starting_tokens)
    return "fill" if full else None


class WorkExchange(Exchange):
    may_ask = True
    shows_words = True

    def __init__(self, context: SeatContext, poller: Poller, turn: Turn, live: LiveSession) -> None:
        super().__init__(context, poller, turn, live)
        self._carried: list[int] = []
        self._offered: set[int] = set()
        self._steered: list[int] = []
        self._in_next_request: list[int] = []
        self._can_steer = live.backend.capabilities.steer
        self._has_spent = self._counted = self._reports_late = self._at_boundary = False
        self._models: set[str | None] = set()  # Those that have answered.
        self._just_counted, self._peak = False, live.tokens or 0

    async def run(self, message: Message) -> Ended:
        self._carried = list(message.prompts)
        size = size_of(self.live.transcript)
        await self._mark_sent(self._carried, size)
        ended = await super().run(message)
        if (stop := self.turn.budget_stop) and stop.unpriced and not ended.failure:
            ended = replace(ended, stop="over_budget")  # Also if it ended before it was stopped.
        if not self.was_read and ended.failure and not self._may_have_kept_it(ended.failure):
            self.record(events.PromptsReturned(prompts=self._carried))
        elif not self.was_read:
            # The session's id was not known when they were sent.
            await self._mark_sent(self._carried, size or 0)
        elif not (ended.failure or ended.stop):
            self._mark_delivered(self._in_next_request + self._steered)
        self.record(
            events.TurnFinished(
                answer=shortened(ended.answer, MESSAGE_HEAD),
                stop=ended.stop,
                failure=ended.failure.kind if ended.failure else None,
                message=shortened(ended.failure.message, MESSAGE_HEAD) if ended.failure else "",
            )
        )
        return ended

    def _may_have_kept_it(self, failure: agent.Failure) -> bool:
        """An agent can crash after it put the message in its session, and before it answered."""
        remembers = self.live.seated and self.live.backend.capabilities.resume
        return remembers and failure.kind == agent.FailureKind.OTHER

    def on_read(self) -> None:
        if not self.live.seated:
            self.record_occupant()
        self._mark_delivered(self._carried)

    def on_fill(self) -> None:
        # After a compaction, the handoff's row keeps the fill that led to it.
        if not (self.live.compacted and self.turn.may_hand_off):
            self.record_fill()

    async def on_event(self, event: agent.AgentEvent) -> None:
        match event:
            case agent.Said(subagent=False) | agent.ToolStarted(subagent=False):
                self._at_boundary = False
                self._mark_delivered(self._in_next_request)
                self._in_next_request = []
                if isinstance(event, agent.ToolStarted):
                    self.turn.note_call(event.name, event.summary)
            case agent.ToolFinished(subagent=False) if self._between_calls():
                # A steered message joins the request that follows a tool's result.
                self._in_next_request += self._steered
                self._steered = []
                # Codex counts a request only after its tools have run.
                self._reports_late |= not self._counted
                self._at_boundary = True
                await self._hand_off_if_due()
            case agent.Used():
                self._has_spent = self._counted = self._just_counted = True
                if event.model not in self._models:
                    self._models.add(event.model)
                    await self._keep_to_budget()
            case agent.SessionStarted() if self.live.backend.capabilities.needs_price:
                await self._keep_to_budget()
            case agent.Filled():
                # A figure with no request behind it comes before Codex overflows or compacts.
                if self._reports_late and self._at_boundary and self._just_counted:
                    await self._hand_off_if_due()
                self._just_counted = False
                self._peak = max(self._peak, event.tokens)
            case agent.Compacted():
                self.live.compacted = True
                before = self._peak if self.turn.may_hand_off else None
                self.record(events.ContextCompacted(tokens_before=before or None))

    async def on_poll(self, state: SeatState) -> None:
        if not state.pending:
            await self.interrupt("stopped")
        elif state.seat.handoff_reason:
            if self._between_calls() or state.blocked:
                await self._hand_off_if_due()
        elif self.was_read and not self.live.is_outdated(state.seat):
            waiting = {seq for seq, state in state.pending.items() if state == PromptState.WAITING}
            if waiting - self._offered:
                await self._steer(waiting - self._offered)
        if self._has_spent:
            await self._keep_to_budget()

    async def _keep_to_budget(self) -> None:
        self._has_spent = False
        if stop := await self.context.budget_stop(self.live):
            self.turn.budget_stop = stop
            await self.interrupt("over_budget")

    def _between_calls(self) -> bool:
        return all(call.subagent for call in self.running.values())

    async def _hand_off_if_due(self) -> None:
        turn = self.turn
        automatic = turn.may_hand_off and turn.has_progressed and reason_to_hand_off(self.live)
        if (
            self.poller.seat.handoff_reason or automatic
        ) and self.live.backend.capabilities.interrupt:
            await self.interrupt("handoff")

    async def _steer(self, numbers: set[int]) -> None:
        await self.context.requests.withdraw(blocking=False)
        for prompt in await self.poller.pending():
            if prompt.seq not in numbers:
                continue
            self._offered.add(prompt.seq)
            if await self.context.requests.answer_with(prompt):
                continue
            # Once one message waits for the next turn, those behind it wait too.
            self._can_steer &= not prompt.attachments
            if self._can_steer:
                await self._mark_sent([prompt.seq], size_of(self.live.transcript))
                self._can_steer = await self.live.session.steer(prompt.text)
                if self._can_steer:
                    self._steered.append(prompt.seq)
                else:
                    self.record(events.PromptsReturned(prompts=[prompt.seq]))

    async def _mark_sent(self, numbers: list[int], size: int | None) -> None:
        if numbers:
            self._offered.update(numbers)
            self.record(events.PromptsSent(prompts=numbers, transcript_size=size))
            await self.context.recorder.flush()

    def _mark_delivered(self, numbers: list[int]) -> None:
        if numbers:
            self.record(events.PromptsDelivered(prompts=numbers))
