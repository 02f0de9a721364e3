"""The two exchanges of a handoff: the outgoing session's note, and the successor's briefing."""

from collections.abc import Callable

from sqlalchemy import Connection

from forkyard.backends import events as agent
from forkyard.seats.handoffs.brief import NOTE_REQUEST, SECTION_LIMIT, Facts
from forkyard.seats.handoffs.events import HandedOff
from forkyard.seats.handoffs.metrics import cycle_of
from forkyard.seats.handoffs.threshold import fill_percent
from forkyard.seats.records import Seat
from forkyard.seats.turns.context import SeatContext
from forkyard.seats.turns.delivery import Message
from forkyard.seats.turns.exchange import Exchange
from forkyard.seats.turns.poller import Poller
from forkyard.seats.turns.turn import TimeLimit, Turn
from forkyard.seats.turns.workplace import LiveSession

ROLE = "handoff"
NOTE_SECONDS = 180
BRIEFING_SECONDS = 600
NOTE_CALLS = 3


class NoteTaking(Exchange):
    def __init__(self, context: SeatContext, poller: Poller, live: LiveSession) -> None:
        super().__init__(
            context, poller, Turn(ROLE, TimeLimit(NOTE_SECONDS), may_hand_off=False), live
        )
        self._calls = 0

    async def note(self) -> str | None:
        """The note, which is empty if the session gave none. None if the user paused."""
        ended = await self.run(Message(NOTE_REQUEST))
        if ended.stop == "paused":
            return None
        return "" if ended.stop or ended.failure else ended.answer[: 2 * SECTION_LIMIT]

    async def on_event(self, event: agent.AgentEvent) -> None:
        self._calls += isinstance(event, agent.ToolStarted)
        if self._calls > NOTE_CALLS:
            await self.interrupt("handoff")


class Briefing(Exchange):
    """The successor gets the brief alone, and takes the seat once a model has read it.

    No prompt goes with the brief. A successor that fails or is lost in a crash has then seen none.
    """

    def __init__(
        self,
        context: SeatContext,
        poller: Poller,
        live: LiveSession,
        row: Callable[[str], HandedOff],
    ) -> None:
        turn = Turn(ROLE, TimeLimit(BRIEFING_SECONDS), may_hand_off=False)
        super().__init__(context, poller, turn, live)
        self._row = row

    def on_read(self) -> None:
        assert self.live.id
        self.record(self._row(self.live.id))
        self.record_occupant()
        self.context.presence.follow(self.live, handed_off=True)
        self.on_fill()

    def on_fill(self) -> None:
        if self.live.seated:
            self.live.starting_tokens = self.live.tokens
            self.record_fill(starting=True)


def row_maker(
    db: Connection, seat: Seat, facts: Facts, brief: str, outgoing: LiveSession
) -> Callable[[str], HandedOff]:
    """All of the handoff's row but the successor's id."""
    predecessor, reason = seat.occupant, seat.handoff_reason
    assert predecessor and reason
    cycle = cycle_of(db, seat, counts_requests=outgoing.backend.capabilities.counts_requests)
    return lambda successor: HandedOff(
        from_session=predecessor,
        to_session=successor,
        from_backend=seat.backend,
        to_backend=seat.handoff_backend or seat.backend,
        reason=reason,
        fill_percent=fill_percent(seat.fill_tokens, seat.fill_window),
        total_tokens=seat.fill_tokens,
        max_tokens=seat.fill_window,
        at_percent=outgoing.at_percent,
        brief=brief,
        transcript_path=seat.transcript_path,
        cycle=cycle,
        read_paths=list(facts.read_paths),
    )
