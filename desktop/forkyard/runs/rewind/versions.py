"""The user's messages in a run, and the versions of it that rewinds dropped."""

from dataclasses import dataclass

from sqlalchemy import Connection

from forkyard.ledger.queries import Spans
from forkyard.runs.history import History, history_of
from forkyard.runs.prompts import PLAN_FIRST
from forkyard.runs.records import get_run
from forkyard.runs.run_seats import author_seat
from forkyard.seats.events import PromptQueued
from forkyard.seats.history import past


@dataclass(frozen=True)
class Message:
    seq: int
    at: float
    text: str
    is_task: bool
    attachments: tuple[str, ...]


@dataclass(frozen=True)
class Version:
    number: int  # Of the rewind that dropped it, from 1.
    dropped_at: float
    status: str
    messages: list[Message]


def messages_of(db: Connection, run_id: str, without: Spans | None = None) -> list[Message]:
    """By default, those of the version that the run is on."""
    seat, found = author_seat(db, get_run(db, run_id)), []
    for envelope, prompt in past(db, seat, PromptQueued, without=without):
        if (is_task := prompt.origin == "task") or prompt.origin == "user":
            text = prompt.text.removesuffix(f"\n\n{PLAN_FIRST}") if is_task else prompt.text
            found.append(Message(envelope.seq, envelope.at, text, is_task, prompt.attachments))
    return found


def dropped_versions(db: Connection, run_id: str) -> list[Version]:
    """Oldest first, but for those that the run has returned to."""
    history = history_of(db, get_run(db, run_id).id)
    rewinds = history.rewinds.all
    returned_to = {each.event.returns_to for each in rewinds}
    return [
        Version(
            number,
            each.at,
            each.event.left_outcome.status,
            messages_of(db, run_id, all_but_version(history, number, 2**62)),
        )
        for number, each in enumerate(rewinds, 1)
        if each.seq not in returned_to
    ]


def all_but_version(history: History, number: int, now: int) -> Spans:
    """The events that are no part of what this rewind dropped and kept."""
    *earlier, rewind = history.rewinds.all[:number]
    return (*(earlier[-1].event.dropped if earlier else ()), (rewind.seq, now))
