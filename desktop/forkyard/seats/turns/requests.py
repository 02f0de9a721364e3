"""Takes an agent's permission requests and questions to the user, and the answers back."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, replace

from forkyard.backends.events import PermissionAsked, QuestionAsked
from forkyard.ledger.store import Ledger
from forkyard.presence import asks, rules
from forkyard.seats.events import AgentAsked, PromptsDelivered, UserAnswered
from forkyard.seats.handoffs.brief import answer_in_words
from forkyard.seats.output import MESSAGE_HEAD, shortened
from forkyard.seats.prompts import Prompt, send
from forkyard.seats.records import SeatIdentity
from forkyard.seats.turns.recorder import Recorder
from forkyard.seats.turns.turn import Turn
from forkyard.seats.turns.workplace import LiveSession

NOBODY_THERE = "No one is here to answer. Use your own judgement, and say what you assumed."


@dataclass(frozen=True)
class _Open:
    asked: PermissionAsked | QuestionAsked
    live: LiveSession

    @property
    def blocks(self) -> bool:
        return isinstance(self.asked, PermissionAsked) or self.asked.blocking


class Requests:
    def __init__(
        self,
        ledger: Ledger,
        seat: SeatIdentity,
        recorder: Recorder,
        *,
        read_only: bool,
        attended: bool,
    ) -> None:
        self._ledger, self._seat, self._recorder = ledger, seat, recorder
        self._read_only, self._attended = read_only, attended
        self.open: dict[str, _Open] = {}

    async def permission(self, live: LiveSession, asked: PermissionAsked, *, may_ask: bool) -> None:
        if self._read_only or not may_ask:
            await live.session.decide(asked.request_id, False)
        elif not self._attended or await asyncio.to_thread(self._is_allowed, asked):
            await live.session.decide(asked.request_id, True)
        else:
            request = asks.Ask("permission", asked.tool, asked.detail, action=asked.kind)
            request = replace(request, reason=asked.reason, leaves_sandbox=asked.leaves_sandbox)
            await self._put(request, _Open(asked, live))

    async def question(self, live: LiveSession, asked: QuestionAsked, *, may_ask: bool) -> None:
        question = shortened(asked.question, MESSAGE_HEAD)
        self._recorder.add(AgentAsked(question=question, options=asked.options), live.id)
        if self._attended and may_ask:
            request = asks.Ask("question", detail=question, options=asked.options)
            await self._put(request, _Open(asked, live))
        elif asked.blocking:
            await live.session.answer(asked.request_id, NOBODY_THERE)

    async def pass_on(self, answers: Mapping[str, asks.Answer], turn: Turn) -> None:
        for ask_id, answer in answers.items():
            if not (waiting := self.open.pop(ask_id, None)):
                continue
            asked, live = waiting.asked, waiting.live
            if isinstance(asked, PermissionAsked):
                turn.edit_denied |= answer.decision == "deny" and asked.kind == "edit"
                await live.session.decide(asked.request_id, answer.decision != "deny", answer.text)
            elif asked.blocking:
                answered = UserAnswered(question=asked.question, answer=answer.text)
                self._recorder.add(answered, live.id)
                await live.session.answer(asked.request_id, answer.text)
            elif answer.decision != "deny":
                await asyncio.to_thread(self._answer_by_prompt, asked, answer.text)

    async def answer_with(self, prompt: Prompt) -> bool:
        """A message from the user answers the question that the turn waits on."""
        if prompt.origin != "user" or prompt.attachments:
            return False
        for ask_id, waiting in list(self.open.items()):
            if isinstance(waiting.asked, QuestionAsked) and waiting.blocks:
                await self._withdraw(ask_id)
                self._recorder.add(PromptsDelivered(prompts=[prompt.seq]), waiting.live.id)
                await waiting.live.session.answer(waiting.asked.request_id, prompt.text)
                return True
        return False

    async def withdraw(self, *, blocking: bool) -> None:
        for ask_id in [key for key, each in self.open.items() if each.blocks == blocking]:
            await self._withdraw(ask_id)

    async def _withdraw(self, ask_id: str) -> None:
        del self.open[ask_id]
        await asyncio.to_thread(asks.withdraw, self._ledger, ask_id)

    async def _put(self, request: asks.Ask, waiting: _Open) -> None:
        seat = self._seat
        # What led up to the request is on screen before the request is.
        await self._recorder.flush()
        ask_id = await asyncio.to_thread(
            asks.ask,
            self._ledger,
            seat.agent,
            request,
            project_id=seat.project_id,
            run_id=seat.run_id,
        )
        self.open[ask_id] = waiting

    def _is_allowed(self, asked: PermissionAsked) -> bool:
        with self._ledger.read() as db:
            seat = self._seat
            return rules.is_allowed(db, seat.project_id, asked.tool, asked.detail, seat.run_id)

    def _answer_by_prompt(self, asked: QuestionAsked, text: str) -> None:
        with self._ledger.write(durable=True) as tx:
            send(tx, self._seat.id, answer_in_words(asked.question, text), origin="user")
