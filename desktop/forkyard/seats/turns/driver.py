"""Drives a seat: delivers its prompts, and replaces its occupant when that is due."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from typing import Self

from forkyard.backends.events import FailureKind
from forkyard.backends.interface import SessionSpec
from forkyard.ledger.store import Ledger
from forkyard.seats.conversation.retelling import retell
from forkyard.seats.handoffs.brief import write_brief
from forkyard.seats.handoffs.events import HandoffRequested, Reason
from forkyard.seats.handoffs.metrics import measure_occupant
from forkyard.seats.history import last_answer
from forkyard.seats.host_requests import HostRequests
from forkyard.seats.prompts import Prompt
from forkyard.seats.records import Seat, get_seat
from forkyard.seats.tables import UNDELIVERED
from forkyard.seats.turns.context import BudgetCheck, SeatContext
from forkyard.seats.turns.delivery import Message, compose, in_full
from forkyard.seats.turns.exchange import Ended
from forkyard.seats.turns.poller import POLL_SECONDS, Poller, query
from forkyard.seats.turns.presence_updates import PresenceUpdates
from forkyard.seats.turns.recorder import Recorder
from forkyard.seats.turns.requests import Requests
from forkyard.seats.turns.rules import NextStep, after_exchange, next_step
from forkyard.seats.turns.sessions import Sessions
from forkyard.seats.turns.turn import TimeLimit, Turn, TurnResult
from forkyard.seats.turns.work_exchange import WorkExchange, reason_to_hand_off
from forkyard.seats.turns.workplace import LiveSession, Workplace
from forkyard.settings.schema import Permissions, Settings


class Driver:
    """An async context manager. The session stays open between turns, and ends on leaving."""

    def __init__(
        self,
        ledger: Ledger,
        seat: str,
        workplace: Workplace,
        settings: Settings,
        *,
        read_only: bool = False,
        permissions: Permissions = "ask",
        fresh: bool = False,
        budget: BudgetCheck | None = None,
        between_turns: Callable[[], None] | None = None,
    ) -> None:
        """`between_turns` is called when a turn is complete and another follows. It may block."""
        self._between_turns = between_turns
        self._ledger, self._seat, self._workplace = ledger, seat, workplace
        self._settings, self._fresh, self._budget = settings, fresh, budget
        self._spec = SessionSpec(workplace.host, workplace.cwd, read_only, permissions)
        self._told: list[Prompt] = []  # What a fresh seat's session has read.

    async def __aenter__(self) -> Self:
        seat, presence = await asyncio.to_thread(self._attend)
        recorder = Recorder(self._ledger, seat.id, seat.agent)
        attended = self._spec.permissions == "ask" and seat.role != "reviewer"
        requests = Requests(
            self._ledger, seat, recorder, read_only=self._spec.read_only, attended=attended
        )
        hosts = HostRequests(self._ledger, seat.project_id, seat.agent, seat.run_id, seat.id)
        self._context = SeatContext(
            self._ledger, seat, recorder, presence, requests, hosts, self._budget
        )
        self._poller = Poller(self._ledger, seat)
        self._sessions = Sessions(
            self._context, self._poller, self._workplace, self._settings, self._spec, self._fresh
        )
        return self

    async def __aexit__(self, *error: object) -> None:
        try:
            await self._sessions.close()
        finally:
            await self._context.recorder.close()
            await asyncio.to_thread(self._leave)

    async def take_turn(self, *, role: str, timeout: float) -> TurnResult:
        """Deliver the pending prompts, and those that arrive meanwhile, until none is left."""
        context, turn = self._context, Turn(role, TimeLimit(timeout), not self._fresh)
        async with context.presence.busy():
            try:
                result = await self._work(turn)
            except BaseException:
                # Before any write, as the database may be locked.
                await self._sessions.close()
                raise
            await context.requests.withdraw(blocking=False)
            await context.recorder.flush()
        return replace(
            result, edit_denied=turn.edit_denied, notes=tuple(turn.notes), looks=turn.looks
        )

    async def rest(self) -> None:
        """End the agent's program and its background commands. The next turn resumes it."""
        await self._sessions.close()

    async def _work(self, turn: Turn) -> TurnResult:
        requests = self._context.requests
        if (await self._poller.poll()).pending and turn.may_hand_off:
            # A worker may have died between a turn and the handoff that it made due.
            await self._request_handoff(reason_to_hand_off(self._sessions.session()))
        result = None
        while not result:
            await self._context.recorder.flush()
            state = await self._poller.poll(requests.open)
            match next_step(state, awaits_answer=bool(requests.open)):
                case NextStep.PASS_ON_ANSWERS:
                    await requests.pass_on(state.answers, turn)
                case NextStep.WAIT:
                    await asyncio.sleep(POLL_SECONDS)
                case NextStep.HAND_OFF:
                    result = await self._hand_off(turn)
                case NextStep.DELIVER:
                    result = await self._deliver(turn)
                case NextStep.FINISH:
                    result = await self._finish(turn)
        return result

    async def _hand_off(self, turn: Turn) -> TurnResult | None:
        if failure := await self._sessions.hand_off(turn):
            turn.may_hand_off = False
            if turn.recovering_from:
                return TurnResult(failure=failure)
        return None

    async def _deliver(self, turn: Turn) -> TurnResult | None:
        await self._sessions.close_if_outdated()
        live = self._sessions.session()
        if stop := await self._context.budget_stop(live):
            return TurnResult(budget_stop=stop)
        if turn.just_completed and self._between_turns:
            await asyncio.to_thread(self._between_turns)
        ended = await self._exchange(turn, live)
        if ended.stop == "over_budget":
            return TurnResult(ended.answer, budget_stop=turn.budget_stop)
        sequel = after_exchange(
            ended,
            switch_due=bool((await self._poller.poll()).seat.handoff_backend),
            may_cure=live.seated and not turn.recovering_from and not self._fresh,
            handoff_due=reason_to_hand_off(live) if turn.may_hand_off else None,
        )
        if isinstance(sequel, TurnResult):
            return sequel
        turn.just_completed = not (ended.stop or ended.failure)
        if turn.just_completed:
            turn.answer = ended.answer
        if ended.stop in (None, "handoff"):
            turn.recovering_from = ended.failure
        await self._request_handoff(sequel.handoff)
        return None

    async def _finish(self, turn: Turn) -> TurnResult:
        if turn.answer is not None:
            return TurnResult(turn.answer)
        return TurnResult(await query(self._ledger, lambda db: last_answer(db, self._seat)))

    async def _request_handoff(self, reason: Reason | None) -> None:
        # A switch that the user asked for replaces the session just as well.
        if reason and not (seat := (await self._poller.poll()).seat).handoff_reason:
            self._context.recorder.add(HandoffRequested(reason=reason), seat.occupant)

    async def _exchange(self, turn: Turn, live: LiveSession) -> Ended:
        context = self._context
        pending = await self._poller.pending()
        if any(prompt.origin == "user" and prompt.state in UNDELIVERED for prompt in pending):
            await context.requests.withdraw(blocking=False)
        work = WorkExchange(context, self._poller, turn, live)
        ended = await work.run(await self._message(live, pending))
        if ended.failure and not live.seated:
            await self._sessions.close()
        if not self._fresh:
            await context.recorder.flush()
            await asyncio.to_thread(measure_occupant, self._ledger, self._seat, work_ended=False)
        return ended

    async def _message(self, live: LiveSession, pending: list[Prompt]) -> Message:
        remembers = live.backend.capabilities.resume
        if self._fresh and not (live.seated and remembers):
            new = [prompt for prompt in pending if prompt.state in UNDELIVERED] or pending
            self._told = [p for p in self._told if p.seq < new[0].seq and live.seated] + new
            return in_full(self._told)
        message = await asyncio.to_thread(compose, pending, live.id, live.transcript)
        parts = [message.text]
        # A plain program reads its task exactly as the user gave it.
        reminded = ("task", "gate") if remembers else ("gate",)
        if self._workplace.reminder and any(each.origin in reminded for each in pending):
            parts.append(self._workplace.reminder)
        if live.seated and not remembers:
            parts[:0] = write_brief(await self._sessions.facts(), None), "# What to do now"
        elif not live.seated:  # After a rewind, a first session has a past.
            earlier, files = await query(self._ledger, lambda db: retell(db, self._seat))
            parts[:0] = (earlier, "# What to do now") if earlier else ()
            message = replace(message, attachments=(*files, *message.attachments))
        return replace(message, text="\n\n".join(parts))

    def _attend(self) -> tuple[Seat, PresenceUpdates]:
        with self._ledger.read() as db:
            seat = get_seat(db, self._seat)
        return seat, PresenceUpdates(self._ledger, seat)

    def _leave(self) -> None:
        with self._ledger.read() as db:
            seat = get_seat(db, self._seat)
        # A lead's work never ends, and a rate limit only puts it off.
        if seat.role == "author" and seat.failure != FailureKind.RATE_LIMITED:
            measure_occupant(self._ledger, seat.id, work_ended=True)
        self._context.presence.close()
