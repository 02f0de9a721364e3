"""Folds a seat's events into the entries that a conversation shows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Literal

from sqlalchemy import Connection

from forkyard.ledger.envelope import Envelope
from forkyard.ledger.events import Event
from forkyard.seats import events
from forkyard.seats.conversation.markdown_chunks import PART_SIZE, markdown_parts
from forkyard.seats.conversation.pages import BLOCKED, Happened, read_page, whole_turns
from forkyard.seats.conversation.progress import VERBS, remark
from forkyard.seats.handoffs.events import HandedOff, HandoffFailed
from forkyard.seats.output import turn_of_call
from forkyard.system.text import first_line, plural

Kind = Literal[
    "prompt", "said", "call", "remark", "failure", "handoff", "turn", "activity", "todos", "rewind"
]
Key = tuple[int, int]

CUT_SHORT, WAITS = "cut short", "waits for you"
_ANSWER = "Your answer"
_AFTER_ALL = (2**62, 0)
_FROM = {"task": "Task", "user": "You", "gate": "From Forkyard", "system": "From Forkyard"}
_STOPS = {
    "paused": "Paused",
    "timed_out": "Stopped at the time limit",
    "over_budget": "Stopped by the budget",
    "stopped": "Stopped",
}


@dataclass(frozen=True, slots=True)
class Entry:
    key: Key  # Its first event, and which part of a long message it is.
    at: float
    kind: Kind
    title: str = ""
    text: str = ""
    detail: str = ""  # A call's output, or a handoff's brief.
    state: str = ""  # A prompt's if undelivered, a call's if not a success, a failure's kind.
    tool_kind: str = ""
    subagent: bool = False
    log: str | None = None
    run_id: str | None = None
    attachments: tuple[str, ...] = ()
    by_user: bool = False
    patch: str = ""
    todos: tuple[tuple[str, str], ...] = ()  # Each with its state.

    @property
    def is_message(self) -> bool:
        """Whether the user sent it, other than as the answer to a question."""
        return self.by_user and self.title != _ANSWER


def fold(
    happened: Sequence[Happened], undelivered: Mapping[int, str], *, in_parts: bool = True
) -> list[Entry]:
    """`in_parts` cuts a long message into entries that are each quick to lay out."""
    entries: list[Entry] = []
    running: dict[str, int] = {}
    messages: dict[str, int] = {}
    pieces: dict[int, list[str]] = {}

    checklist: int | None = None  # One for each turn, which its later lists replace.

    def cut_short(place: int) -> None:
        entries[place] = replace(entries[place], state=CUT_SHORT)

    for envelope, event in happened:
        # A turn whose worker was killed has no end of its own.
        turn = _turn_of(event)
        for call in [call for call in running if turn and turn_of_call(call) not in ("", turn)]:
            cut_short(running.pop(call))
        if isinstance(event, events.AgentSaid):
            place = messages.setdefault(event.message, len(entries))
            if place == len(entries):
                entries.append(
                    Entry((envelope.seq, 0), envelope.at, "said", subagent=event.subagent)
                )
            pieces.setdefault(place, []).append(event.text)
            if event.log:
                entries[place] = replace(entries[place], log=event.log)
        elif isinstance(event, events.CallFinished):
            if (started := running.pop(event.call, None)) is not None:
                state = "denied" if event.denied else "failed" if event.failed else ""
                done = replace(entries[started], detail=event.output, log=event.log, state=state)
                entries[started] = done
        elif isinstance(event, events.TodosChanged):
            if checklist is None:
                checklist = len(entries)
                entries.append(Entry((envelope.seq, 0), envelope.at, "todos"))
            lines = (
                f"- [{'x' if state == 'completed' else ' '}] {text}" for text, state in event.todos
            )
            entries[checklist] = replace(
                entries[checklist], text="\n".join(lines), todos=tuple(event.todos)
            )
        else:
            if isinstance(event, events.CallStarted):
                running[event.call] = len(entries)
            elif isinstance(event, events.TurnFinished):
                checklist = None
                while running:
                    cut_short(running.popitem()[1])
            if entry := _entry(envelope, event, undelivered):
                if entries and entries[-1].kind == entry.kind == "rewind":
                    entries.pop()
                entries.append(entry)
    if not in_parts:
        return [replace(e, text="".join(pieces.get(n, [e.text]))) for n, e in enumerate(entries)]
    return [part for n, entry in enumerate(entries) for part in _in_parts(entry, pieces.get(n))]


def with_activity(entries: list[Entry], activity: str | None) -> list[Entry]:
    """End with what the agent is doing. If it does nothing, no call of its can be running."""
    running = [n for n, entry in enumerate(entries) if entry.state == "running"]
    entries = list(entries)
    # Only the latest call can be the one that needs the user's permission.
    for place in running[-1:] if activity == BLOCKED else () if activity else running:
        entries[place] = replace(entries[place], state=WAITS if activity else CUT_SHORT)
    return [*entries, Entry(_AFTER_ALL, 0, "activity", text=activity)] if activity else entries


def with_reads_joined(entries: list[Entry]) -> list[Entry]:
    """A stretch of reads and searches that went well becomes one entry, which lists them."""
    joined = []
    for (is_look, _), group in groupby(
        entries, lambda e: (e.tool_kind in ("read", "search") and not e.state, e.subagent)
    ):
        stretch = list(group)
        if not is_look or len(stretch) == 1:
            joined += stretch
            continue
        files = {entry.text for entry in stretch if entry.tool_kind == "read"}
        searches = sum(entry.tool_kind == "search" for entry in stretch)
        times = {1: "once", 2: "twice"}.get(searches, f"{searches} times")
        words = [f"read {plural(len(files), 'file')}"] if files else []
        words += [f"searched {times}"] if searches else []
        listed = "\n".join(f"{entry.title} {first_line(entry.text, 300)}" for entry in stretch)
        joined.append(
            replace(
                stretch[0], title=", ".join(words).capitalize(), text="", detail=listed, log=None
            )
        )
    return joined


def _turn_of(event: Event | None) -> str:
    if isinstance(event, events.AgentSaid):
        return turn_of_call(event.message)
    return turn_of_call(event.call) if isinstance(event, events.CallStarted) else ""


def _in_parts(entry: Entry, pieces: list[str] | None) -> list[Entry]:
    if pieces is None:
        return [entry]
    parts = markdown_parts("".join(pieces))
    return [
        replace(entry, key=(entry.key[0], n), text=part, log=entry.log if last else None)
        for n, part in enumerate(parts)
        for last in [n == len(parts) - 1]
    ]


def _entry(envelope: Envelope, event: Event | None, undelivered: Mapping[int, str]) -> Entry | None:
    where = (envelope.seq, 0), envelope.at
    match event:
        case None:
            return Entry(*where, "remark", text=f"Event {envelope.seq} cannot be read.")
        case events.PromptQueued():
            state = undelivered.get(envelope.seq, "")
            prompt = Entry(*where, "prompt", _FROM[event.origin], event.text, state=state)
            return replace(
                prompt, attachments=event.attachments, by_user=event.origin in ("task", "user")
            )
        case events.CallStarted():
            title = VERBS.get(event.tool_kind, event.name)
            call = Entry(*where, "call", title, event.summary, state="running")
            return replace(
                call, tool_kind=event.tool_kind, subagent=event.subagent, patch=event.patch
            )
        case events.AgentAsked():
            options = "".join(f"\n- {option}" for option in event.options)
            return Entry(*where, "said", text=f"{event.question[: 2 * PART_SIZE]}\n{options}")
        case events.UserAnswered():
            return Entry(*where, "prompt", _ANSWER, event.answer, by_user=True)
        case events.TurnFinished(failure=str(kind)):
            return Entry(*where, "failure", "The turn failed", event.message, state=kind)
        case events.TurnFinished(stop=None):
            return Entry(*where, "turn")
        case events.TurnFinished(stop=str(stop)):
            return Entry(*where, "remark", text=_STOPS[stop]) if stop in _STOPS else None
        case events.Rewound():
            return Entry(*where, "rewind", text=remark(event) or "")
        case HandedOff():
            return Entry(*where, "handoff", text=remark(event) or "", detail=event.brief)
        case HandoffFailed():
            title = f"No handoff: {event.backend} did not start"
            return Entry(*where, "failure", title, event.message)
    run_id = event.run_id if isinstance(event, events.ProposalSettled) else None
    return Entry(*where, "remark", text=remark(event) or "", run_id=run_id)


def entries_with(db: Connection, seat: str, query: str) -> list[Key]:
    """The entries, anywhere in the seat's history, that hold this text in any case."""
    wanted = query.casefold()
    return [
        entry.key
        for turn in whole_turns(partial(read_page, db, seat))
        for entry in fold(turn, {})
        if any(wanted in part.casefold() for part in (entry.text, entry.detail, entry.patch))
    ]
