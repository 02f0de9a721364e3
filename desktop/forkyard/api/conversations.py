"""A seat's conversation, a page at a time, and the project's lead."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection

from forkyard.api.requests import request
from forkyard.backends.registry import backend_named
from forkyard.forks.records import list_forks
from forkyard.lead import seat as lead_seats
from forkyard.lead.actions import ask_lead as write_to_lead
from forkyard.lead.seat import LeadState, lead_state
from forkyard.ledger.queries import Stored, read_events
from forkyard.ledger.store import Ledger
from forkyard.presence.asks import OpenAsk, open_asks
from forkyard.presence.pausing import is_paused
from forkyard.projects.registry import get_project
from forkyard.projects.settings import project_settings
from forkyard.runs import actions, rules
from forkyard.runs.history import history_of
from forkyard.runs.plan import plan_of
from forkyard.runs.records import Run, get_run
from forkyard.runs.start.attachments import IMAGE_SUFFIXES
from forkyard.seats.commands import known_commands
from forkyard.seats.conversation import pages
from forkyard.seats.conversation.entries import entries_with
from forkyard.seats.default_model import last_default_model
from forkyard.seats.events import ModelChosen, Occupied
from forkyard.seats.history import finished_turns, past
from forkyard.seats.prompts import pending_states
from forkyard.seats.records import Seat, find_seat, get_seat, seats_of_run
from forkyard.seats.tables import PromptState
from forkyard.system.errors import ForkyardError


@dataclass(frozen=True)
class Page:
    """Some of a seat's events, oldest first, and how the seat stands now."""

    events: list[Stored]
    seat: Seat | None
    undelivered: dict[int, str]
    activity: str | None

    @property
    def waiting(self) -> int:
        """How many of the user's messages no session has been given yet."""
        states = self.undelivered.values() if self.seat and self.seat.occupant else ()
        return sum(state == PromptState.WAITING for state in states)


@dataclass(frozen=True)
class RunSeats:
    run: Run
    seats: dict[str, Seat]
    comments: int
    folder: str


@dataclass(frozen=True)
class Lead:
    seat: Seat | None = None
    doing: LeadState = "idle"
    paused: bool = False
    asks: Sequence[OpenAsk] = ()


@dataclass(frozen=True)
class Models:
    """What a seat's next turn uses, and what else its backend suggests."""

    backend: str
    model: str | None
    effort: str | None
    default: str | None = None  # The model that is used if none is chosen, where that is known.
    models: tuple[str, ...] = ()
    efforts: tuple[str, ...] = ()


seat = request(get_seat)
find = request(entries_with)
ask_lead = request(write_to_lead)
stop_lead = request(lead_seats.stop_lead)
wake_lead = request(lead_seats.wake_lead)
turns = request(finished_turns)


@request
def page(db: Connection, seat_id: str, place: pages.Place) -> Page:
    found = find_seat(db, seat_id)
    activity = pages.activity(db, found) if found else None
    return Page(
        pages.read_page(db, seat_id, place), found, pages.undelivered(db, seat_id), activity
    )


@request
def models(db: Connection, seat_id: str) -> Models:
    seat = get_seat(db, seat_id)
    backend, model, effort = seat.next_turn
    try:
        settings = project_settings(get_project(db, seat.project_id))
        offers = backend_named(backend, settings).capabilities
    except ForkyardError:  # The turn itself gives the message.
        return Models(backend, model, effort)
    used: list[str] = []
    unasked, is_asked = None, bool(seat.run_id and plan_of(db, seat.run_id).model)
    for _, each in past(db, seat.id, Occupied, ModelChosen, without=()):
        if isinstance(each, ModelChosen):
            is_asked = is_asked or bool(each.model)
        elif isinstance(each, Occupied) and each.backend == backend and each.model:
            used.append(each.model)
            unasked = unasked if is_asked and model else each.model
    own = settings.backends.get(backend)
    default = (own.model if own else None) or unasked or last_default_model(db, backend)
    return Models(backend, model, effort, default, (*offers.models, *used), offers.efforts)


@request
def choose_model(
    ledger: Ledger, seat_id: str, model: str | None = None, effort: str | None = None
) -> None:
    with ledger.write(durable=True) as tx:
        run = get_run(tx.db, get_seat(tx.db, seat_id).run_id or "")
        rules.require(rules.reply, run)
        actions.choose_model(tx, run, model, effort)


@request
def image(path: str) -> bytes:
    """An attached image. Empty if the file is gone, or is no image."""
    with suppress(OSError):
        if Path(path).suffix.lower() in IMAGE_SUFFIXES and Path(path).is_file():
            return Path(path).read_bytes()
    return b""


@request
def commands(backends: Sequence[str]) -> list[str]:
    return sorted({name for backend in backends for name in known_commands(backend)})


@request
def of_run(db: Connection, run_id: str) -> RunSeats:
    run = get_run(db, run_id)
    seats: dict[str, Seat] = {seat.role: seat for seat in seats_of_run(db, run.id)}
    fork = next(iter(list_forks(db, ids=[run.fork_id])), None) if run.fork_id else None
    return RunSeats(
        run, seats, len(history_of(db, run.id).reading.comments), fork.path if fork else ""
    )


@request
def lead(db: Connection, seat_id: str) -> Lead:
    if not (seat := find_seat(db, seat_id)):
        return Lead()
    asks = [ask for ask in open_asks(db) if ask.agent == seat.agent]
    return Lead(seat, lead_state(db, seat), is_paused(db, seat.agent), asks)


@request
def lead_news(
    db: Connection, seat_id: str, prompt: int, after: int
) -> tuple[list[Stored], bool, LeadState]:
    """The lead's events past `after`, whether the prompt is pending, and what it is doing."""
    found = read_events(db, after=after, subjects=[seat_id])
    return found, prompt in pending_states(db, seat_id), lead_state(db, get_seat(db, seat_id))
