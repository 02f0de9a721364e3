"""A bounded stretch of a seat's history, which slides as the user scrolls."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from sqlalchemy import Connection, select

from forkyard.ledger.envelope import Envelope
from forkyard.ledger.events import Event
from forkyard.ledger.queries import Stored, read_events
from forkyard.presence.queries import get_agent
from forkyard.presence.state import State
from forkyard.seats import events
from forkyard.seats.dropped import dropped_from
from forkyard.seats.handoffs.events import HandedOff, HandoffFailed
from forkyard.seats.prompts import has_pending
from forkyard.seats.records import Seat
from forkyard.seats.tables import PromptState, prompts

BLOCKED = "Waiting for your answer"
PAGE = 300
MOST_EVENTS = 1500
# "new" takes what came since, but gives up nothing that the user may be reading.
Move = Literal["start", "end", "earlier", "later", "new"] | int  # Or to the event with this number.
_SHOWN: tuple[type[Event], ...] = (
    *(events.PromptQueued, events.AgentSaid, events.CallStarted, events.CallFinished),
    *(events.AgentAsked, events.UserAnswered, events.Noticed, events.TurnFinished),
    *(events.ContextCompacted, events.BackendChanged, events.ProposalSettled, events.TodosChanged),
    *(events.Rewound, events.ModelChosen, HandedOff, HandoffFailed),
)
KINDS = tuple(shape.kind for shape in _SHOWN)
Happened = tuple[Envelope, Event | None]  # None for an event that cannot be decoded.


class Place(NamedTuple):
    """Which page: the first past `after`, or with `backward` the last short of `before`."""

    after: int = 0
    before: int | None = None
    backward: bool = False


@dataclass(frozen=True)
class Stretch:
    events: tuple[Happened, ...] = ()
    at_start: bool = True
    at_end: bool = True


def moved(read: Callable[[Place], list[Stored]], old: Stretch, move: Move) -> Stretch:
    def events_at(place: Place) -> tuple[Happened, ...]:
        return _decoded(read(place))

    if isinstance(move, int):
        before, after = (
            events_at(Place(before=move, backward=True)),
            events_at(Place(after=move - 1)),
        )
        return Stretch(before + after, len(before) < PAGE, len(after) < PAGE)
    if move == "start":
        page = events_at(Place())
        return Stretch(page, at_end=len(page) < PAGE)
    if move == "end" or not old.events:
        page = events_at(Place(backward=True))
        return Stretch(page, at_start=len(page) < PAGE)
    if move == "earlier":
        page = events_at(Place(before=old.events[0][0].seq, backward=True))
        joined = page + old.events
        whole = len(joined) <= MOST_EVENTS
        return Stretch(joined[:MOST_EVENTS], len(page) < PAGE, old.at_end and whole)
    if move == "new" and not old.at_end:
        return old
    page = events_at(Place(after=old.events[-1][0].seq))
    joined = old.events + page
    whole = len(joined) <= MOST_EVENTS
    if move == "new" and not whole:
        return replace(old, at_end=False)
    return Stretch(joined[-MOST_EVENTS:], old.at_start and whole, len(page) < PAGE)


def whole_turns(read: Callable[[Place], list[Stored]]) -> Iterator[list[Happened]]:
    """The whole history, a turn at a time."""
    turn: list[Happened] = []
    after = 0
    while page := _decoded(read(Place(after))):
        after = page[-1][0].seq
        for happened in page:
            turn.append(happened)
            if isinstance(happened[1], events.TurnFinished):
                yield turn
                turn = []
    yield turn


def undelivered(db: Connection, seat: str) -> dict[int, str]:
    """The prompts that no session has been given, and why: they wait, or were discarded."""
    states = (PromptState.WAITING, PromptState.DISCARDED)
    query = select(prompts.c.seq, prompts.c.state).where(
        prompts.c.seat == seat, prompts.c.state.in_(states)
    )
    return {row.seq: row.state for row in db.execute(query)}


def activity(db: Connection, seat: Seat) -> str | None:
    """What the seat's agent is doing, if its worker lives and has work."""
    agent = get_agent(db, seat.agent)
    if not (agent and agent.connected and (seat.handoff_reason or has_pending(db, seat.id))):
        return None
    if agent.state == State.BUSY:
        return "Handing off…" if seat.handoff_reason else f"{seat.backend} is working…"
    return {State.BLOCKED: BLOCKED, State.PAUSED: "Paused"}.get(agent.state)


def read_page(db: Connection, seat: str, place: Place) -> list[Stored]:
    after, before, backward = place
    found = read_events(
        db,
        after=after,
        before=before,
        subjects=[seat],
        kinds=KINDS,
        limit=PAGE,
        newest_first=backward,
        without=dropped_from(db, seat),
    )
    return found[::-1] if backward else found


def _decoded(page: list[Stored]) -> tuple[Happened, ...]:
    return tuple((each.envelope, each.decode()) for each in page)
