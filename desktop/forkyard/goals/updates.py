"""What has happened in a goal since the user last looked at it."""

from dataclasses import dataclass
from typing import Literal

from sqlalchemy import Connection

from forkyard.goals.records import Goal, runs_of_goal
from forkyard.ledger.events import Event
from forkyard.ledger.queries import read_events
from forkyard.runs import events
from forkyard.runs.events.merges import MergeLeft, MergeProgressed
from forkyard.runs.records import Run
from forkyard.runs.status import MERGEABLE, MergeState, RunStatus
from forkyard.system.text import first_line

Tone = Literal["merged", "good", "switch", "attention"]
_KINDS = (
    *(events.RunMerged, events.RunEnded, events.BackendReplaced, events.AttemptRefused),
    *(MergeProgressed, MergeLeft),
)


@dataclass(frozen=True)
class Update:
    seq: int
    at: float
    tone: Tone
    text: str


def updates_since(db: Connection, goal: Goal, seq: int) -> list[Update]:
    known = runs_of_goal(db, goal)
    found = []
    for stored in read_events(db, after=seq, subjects=known, kinds=[k.kind for k in _KINDS]):
        run = known[stored.envelope.subject]
        if words := _words(
            stored.decode(), run, is_whole=run.target != goal.branch and bool(run.fork_id)
        ):
            found.append(Update(stored.envelope.seq, stored.envelope.at, *words))
    return found


def _words(event: Event | None, run: Run, *, is_whole: bool) -> tuple[Tone, str] | None:
    name = "The whole" if is_whole else f"“{run.title}”"
    match event:
        case events.RunMerged():
            return "merged", f"{name} was merged" + (f" into {event.target}" if is_whole else "")
        case events.BackendReplaced():
            return "switch", f"{name}: {event.text}"
        case events.AttemptRefused():
            return "switch", f"{name} went back to its author: {first_line(event.detail, 160)}"
        case MergeProgressed(state=MergeState.FIXING):
            return "switch", f"{name} could not merge, so {event.step}"
        case MergeLeft() if event.why != "withdrawn":
            return "attention", f"{name} was not merged: {first_line(event.detail, 160)}"
        case events.RunEnded() if event.status in MERGEABLE:
            return ("good", f"{name} was {event.status}") if is_whole else None
        case events.RunEnded(status=RunStatus.ANSWERED) if not run.files:
            return "attention", f"{name} changed nothing"
        case events.RunEnded() if event.status != RunStatus.CANCELLED:
            why = f": {first_line(event.detail, 160)}" if event.detail else ""
            return "attention", f"{name} is {event.status}{why}"
    return None
