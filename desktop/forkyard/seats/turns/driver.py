"""Drives a seat: delivers its prompts, and replaces its occupant when that is due."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

from forkyard.backends.events import Failure, FailureKind
from forkyard.backends.interface import SessionSpec
from forkyard.ledger.store import Ledger
from forkyard.seats.handoffs.brief import write_brief
from forkyard.seats.handoffs.events import HandoffRequested, Reason
from forkyard.seats.handoffs.metrics import measure_occupant
from forkyard.seats.history import last_answer
from forkyard.seats.prompts import Prompt
from forkyard.seats.records import Seat, get_seat
from forkyard.seats.tables import UNDELIVERED
from forkyard.seats.turns.delivery import Message, compose, in_full
from forkyard.seats.turns.exchange import Ended
from forkyard.seats.turns.poller import POLL_SECONDS, News, Post, TimeLimit
from forkyard.seats.turns.presence_updates import PresenceUpdates
from forkyard.seats.turns.recorder import Recorder
from forkyard.seats.turns.requests import Requests
from forkyard.seats.turns.sessions import Sessions
from forkyard.seats.turns.work_turn import WorkTurn, reason_to_swap
from forkyard.seats.turns.workplace import LiveSession, Workplace
from forkyard.settings.schema import Permissions, Settings

_CURED_BY_A_SWAP: dict[FailureKind, Reason] = {
    FailureKind.OVERFLOW: "compaction",
    FailureKind.UNKNOWN_SESSION: "lost",
}


@dataclass(frozen=True)
class TurnResult:
    answer: str = ""
    failure: Failure | None = None
    timed_out: bool = False
    over_budget: bool = False
    edit_denied: bool = False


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
        over_budget: Callable[[], bool] | None = None,
        between_turns: Callable[[], None] | None = None,
    ) -> None:
        """`between_turns` is called when a turn is complete and another follows. It may block."""
        self._between_turns = between_turns
        self._ledger, self._seat, self._workplace = ledger, seat, workplace
        self._settings, self._fresh, self._over_budget = settings, fresh, over_budget
        self._spec = SessionSpec(workplace.host, workplace.cwd, read_only, permissions)
        self._told: list[Prompt] = []  # What a fresh seat's session has read.

    async def __aenter__(self) -> Self:
        seat, status = await asyncio.to_thread(self._attend)
        recorder = Recorder(self._ledger, seat.id, seat.agent)
        attended = self._spec.permissions == "ask" and seat.role != "reviewer"
        desk = Requests(
            self._ledger, seat, recorder, read_only=self._spec.read_only, attended=attended
        )
        self._post = Post(self._ledger, seat, recorder, status, desk, self._over_budget, False)
        self._occupancy = Sessions(
            self._post, self._workplace, self._settings, self._spec, self._fresh
        )
        return self

    async def __aexit__(self, *error: object) -> None:
        try:
            await self._occupancy.close()
        finally:
            await self._post.recorder.close()
            await asyncio.to_thread(self._leave)

    async def take_turn(self, *, role: str, timeout: float) -> TurnResult:
        """Deliver the pending prompts, and those that arrive meanwhile, until none is left."""
        post = self._post
        post.desk.edit_denied, post.hands_off, post.has_progressed = False, not self._fresh, True
        async with post.status.busy():
            try:
                result = await self._work(role, TimeLimit(timeout))
            except BaseException:
                # Before any write, as the database may be locked.
                await self._occupancy.close()
                raise
            await post.desk.withdraw(blocking=False)
            await post.recorder.flush()
        return replace(result, edit_denied=post.desk.edit_denied)

    async def rest(self) -> None:
        """End the agent's program and its background commands. The next turn resumes it."""
        await self._occupancy.close()

    async def _work(self, role: str, limit: TimeLimit) -> TurnResult:
        post = self._post
        answer: str | None = None
        cured: Failure | None = None
        completed = False
        if (await post.news()).pending and post.hands_off:
            # A worker may have died between a turn and the handoff that it made due.
            await self._request_swap(reason_to_swap(self._occupancy.session()))
        while True:
            news = await self._unpaused()
            if news.seat.swap_reason:
                if failure := await self._occupancy.swap():
                    post.hands_off = False
                    if cured:
                        return TurnResult(failure=failure)
                continue
            if not news.pending:
                if not post.desk.open:
                    break
                await asyncio.sleep(POLL_SECONDS)
                continue
            if await post.is_over_budget():
                return TurnResult(over_budget=True)
            if completed and self._between_turns:
                await asyncio.to_thread(self._between_turns)
            ended, live = await self._deliver(role, limit)
            completed = not (ended.stop or ended.failure)
            if ended.stop in ("timed_out", "over_budget"):
                timed_out = ended.stop == "timed_out"
                return TurnResult(ended.answer, timed_out=timed_out, over_budget=not timed_out)
            if ended.failure:
                cure = _CURED_BY_A_SWAP.get(ended.failure.kind)
                switching = (await post.news()).seat.swap_backend
                if not switching and not (cure and live.seated and not cured and not self._fresh):
                    return TurnResult(ended.answer, ended.failure)
                cured = ended.failure
                await self._request_swap(cure)
                continue
            if completed:
                answer = ended.answer
            if ended.stop in (None, "handoff"):
                cured = None
                await self._request_swap(reason_to_swap(live) if post.hands_off else None)
        if answer is None:
            answer = await post.query(lambda db: last_answer(db, self._seat))
        return TurnResult(answer)

    async def _unpaused(self) -> News:
        post = self._post
        while True:
            await post.recorder.flush()
            news = await post.news()
            if news.answers:
                await post.desk.pass_on(news.answers)
            elif news.paused and (news.pending or news.seat.swap_reason):
                await asyncio.sleep(POLL_SECONDS)
            else:
                return news

    async def _request_swap(self, reason: Reason | None) -> None:
        # A switch that the user asked for replaces the session just as well.
        if reason and not (await self._post.news()).seat.swap_reason:
            self._post.recorder.add(HandoffRequested(reason=reason), self._post.seat.occupant)

    async def _deliver(self, role: str, limit: TimeLimit) -> tuple[Ended, LiveSession]:
        post, live = self._post, self._occupancy.session()
        pending = await post.pending()
        if any(prompt.origin == "user" and prompt.state in UNDELIVERED for prompt in pending):
            await post.desk.withdraw(blocking=False)
        work = WorkTurn(post, live, role, limit)
        ended = await work.run(await self._message(live, pending))
        if ended.failure and not live.seated:
            await self._occupancy.close()
        if not self._fresh:
            await post.recorder.flush()
            await asyncio.to_thread(measure_occupant, self._ledger, self._seat, work_ended=False)
        return ended, live

    async def _message(self, live: LiveSession, pending: list[Prompt]) -> Message:
        remembers = live.backend.capabilities.resume
        if self._fresh and not (live.seated and remembers):
            new = [prompt for prompt in pending if prompt.state in UNDELIVERED] or pending
            self._told = [p for p in self._told if p.seq < new[0].seq and live.seated] + new
            return in_full(self._told)
        message = await asyncio.to_thread(compose, pending, live.id, live.transcript)
        if remembers or not live.seated:
            return message
        brief = write_brief(await self._occupancy.facts(), None)
        return replace(message, text=f"{brief}\n\n# What to do now\n\n{message.text}")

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
        self._post.status.close()
