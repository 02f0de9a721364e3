"""Reads a seat's past from the ledger."""

import math
from collections.abc import Iterator, Sequence
from typing import TypeVar

from sqlalchemy import Connection

from forkyard.ledger.envelope import Envelope
from forkyard.ledger.events import Event
from forkyard.ledger.queries import Spans, read_events
from forkyard.seats.dropped import dropped_from
from forkyard.seats.events import (
    PromptQueued,
    PromptsDelivered,
    PromptsSent,
    TurnFinished,
    UserAnswered,
)
from forkyard.seats.prompts import naming_attachments

E = TypeVar("E", bound=Event)


def past(
    db: Connection,
    seat: str,
    *types: type[E],
    session: str | None = None,
    after: int = 0,
    newest_first: bool = False,
    without: Spans | None = None,
) -> Iterator[tuple[Envelope, E]]:
    """The seat's events of these types, read a page at a time; with `session`, only its own.

    By default they are `without` those that a rewind dropped.
    """
    without = dropped_from(db, seat) if without is None else without
    kinds, before = [shape.kind for shape in types], None
    while page := read_events(
        db,
        after=after,
        before=before,
        subjects=[seat],
        kinds=kinds,
        limit=500,
        newest_first=newest_first,
        without=without,
    ):
        for stored in page:
            if session in (None, stored.envelope.session) and isinstance(
                e := stored.decode(), types
            ):
                yield stored.envelope, e
        if newest_first:
            before = page[-1].envelope.seq
        else:
            after = page[-1].envelope.seq


def finished_turns(db: Connection, seat: str) -> list[int]:
    """The sequence number of each complete turn's end."""
    return [envelope.seq for envelope, turn in past(db, seat, TurnFinished) if turn.complete]


def next_turn_start(db: Connection, seat: str, after: int) -> float:
    """The event that began the first turn after this one. Infinite if there is none."""
    return next(
        (envelope.seq for envelope, _ in past(db, seat, PromptsSent, after=after)), math.inf
    )


def last_answer(db: Connection, seat: str) -> str:
    turns = past(db, seat, TurnFinished, newest_first=True)
    return next((turn.answer for _, turn in turns if turn.complete), "")


def recap(db: Connection, seat: str, up_to_seq: int) -> str:
    """The user's messages and the agent's final answers, up to the end of one turn."""
    types: Sequence[type[Event]] = (PromptQueued, PromptsDelivered, UserAnswered, TurnFinished)
    queued: dict[int, str] = {}
    parts = []
    for envelope, event in past(db, seat, *types):
        if envelope.seq > up_to_seq:
            break
        match event:
            case PromptQueued(origin="task" | "user"):
                queued[envelope.seq] = naming_attachments(event.text, event.attachments)
            case PromptsDelivered():
                parts += [f"## User\n\n{queued.pop(n)}" for n in event.prompts if n in queued]
            case UserAnswered():
                parts += [f"## Agent\n\n{event.question}", f"## User\n\n{event.answer}"]
            case TurnFinished(complete=True) if event.answer:
                parts.append(f"## Agent\n\n{event.answer}")
    return "\n\n".join(parts)
