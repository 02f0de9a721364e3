"""The brief: facts that are computed without a model, then the outgoing session's own note."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, select

from forkyard.ledger.queries import is_within
from forkyard.presence.tables import asks
from forkyard.seats.dropped import dropped_from
from forkyard.seats.events import CallStarted
from forkyard.seats.history import last_answer, past
from forkyard.seats.output import shortened
from forkyard.seats.prompts import Prompt, naming_attachments, read_prompts
from forkyard.seats.records import Seat
from forkyard.seats.tables import PromptState
from forkyard.system.text import first_line, plural

NOTE_WORDS = 400
REQUESTS_BUDGET = 60_000  # Characters. Of older requests, only the constraints are kept.
SECTION_LIMIT = 12_000
FILES_SHOWN = 100
COMMANDS_SHOWN = 20

NOTE_REQUEST = (
    "A fresh session is about to take your place. Stop working and use no tools. "
    f"Write a handoff note of up to {NOTE_WORDS} words for it: where the work stands, "
    "what is next, and what done means. It gets the task and the user's messages separately."
)
READ_ONLY_NOW = (
    "Do no work yet and use no tools: the next message says how to go on. "
    "Reply with the one word Ready."
)
_CONSTRAINT = re.compile(
    r"\b(must|never|always|only|not|no|cannot|avoid|keep|without|should\w*|require\w*|prefer\w*"
    r"|constraint\w*|make sure|ensure|remember|stop|use|leave|instead)\b|n['’]t\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Facts:
    task: str
    requests: Sequence[str]
    feedback: str  # From the gate, if the work on it is not finished.
    workplace: Mapping[str, str]
    read_paths: Sequence[str]
    commands: Sequence[str]
    last_answer: str
    transcript_path: str | None


def gather(db: Connection, seat: Seat, workplace: Mapping[str, str]) -> Facts:
    """The facts, from the seat's history and no earlier brief, so that handoffs lose none."""
    prompts = read_prompts(db, seat.id, (PromptState.DELIVERED, PromptState.DONE))
    requests = [(p.seq, _with_attachments(p)) for p in prompts if p.origin == "user"]
    requests += _answers(db, seat, [text for _, text in requests])
    unfinished = [p for p in prompts if p.state == PromptState.DELIVERED]
    calls = [call for _, call in past(db, seat.id, CallStarted, session=seat.occupant)]
    return Facts(
        task="\n\n".join(_with_attachments(p) for p in prompts if p.origin == "task"),
        requests=[text for _, text in sorted(requests)],
        feedback="\n\n".join(p.text for p in unfinished if p.origin in ("gate", "system")),
        workplace=workplace,
        read_paths=list(dict.fromkeys(p for c in calls if not c.subagent for p in c.reads)),
        commands=[call.summary for call in calls if call.tool_kind == "command"],
        last_answer=last_answer(db, seat.id),
        transcript_path=seat.transcript_path,
    )


def write_brief(facts: Facts, note: str | None) -> str:
    sections = {
        "The task, in full": facts.task,
        "The user's later requests and constraints, oldest first": _requests(facts.requests),
        "Feedback that was being worked on": shortened(facts.feedback, 2 * SECTION_LIMIT),
        **{title: shortened(text, SECTION_LIMIT) for title, text in facts.workplace.items()},
        "Files read": _latest(facts.read_paths, FILES_SHOWN),
        "Recent commands": _latest([first_line(c, 300) for c in facts.commands], COMMANDS_SHOWN),
        "The last final answer": shortened(facts.last_answer, 4_000),
        "The previous session's transcript": facts.transcript_path or "",
        "The previous session's note": _note(note or ""),
    }
    opening = (
        "# Brief\n\nYou take over from an earlier session in this folder. Its work is on disk."
    )
    return "\n\n".join([opening, *(f"## {t}\n\n{text}" for t, text in sections.items() if text)])


def _answers(db: Connection, seat: Seat, told: Sequence[str]) -> list[tuple[int, str]]:
    """The user's answers to the agent's questions. One that came as a prompt is in `told`."""
    query = select(asks.c.seq, asks.c.detail, asks.c.text).where(
        asks.c.agent == seat.agent, asks.c.decision == "text"
    )
    answers = ((seq, answer_in_words(asked, text)) for seq, asked, text in db.execute(query))
    dropped = dropped_from(db, seat.id)
    return [(n, words) for n, words in answers if words not in told and not is_within(n, dropped)]


def answer_in_words(question: str, answer: str) -> str:
    return f'You asked: "{question}"\nMy answer: {answer}'


def _with_attachments(prompt: Prompt) -> str:
    return naming_attachments(prompt.text, prompt.attachments)


def _requests(requests: Sequence[str]) -> str:
    whole, size = len(requests), 0
    while whole and (not size or size + len(requests[whole - 1]) <= REQUESTS_BUDGET):
        whole -= 1
        size += len(requests[whole])
    parts = [f"### Request {n + 1}\n\n{requests[n]}" for n in range(whole, len(requests))]
    if whole:
        sentences = (s for text in requests[:whole] for s in re.split(r"(?<=[.!?])\s+|\n", text))
        kept = dict.fromkeys(s.strip() for s in sentences if _CONSTRAINT.search(s))
        heading = f"Shortened: of the first {plural(whole, 'request')}, these are the constraints."
        parts.insert(0, "\n".join([heading, *(f"- {sentence}" for sentence in kept)]))
    return "\n\n".join(parts)


def _latest(items: Sequence[str], limit: int) -> str:
    lines = [f"- {item}" for item in items[-limit:]]
    if len(items) > limit:
        lines.insert(0, f"Shortened: the last {limit} of {len(items):,}.")
    return "\n".join(lines)


def _note(note: str) -> str:
    words = list(re.finditer(r"\S+", note))
    if not words:
        return "It left no note."
    if len(words) > NOTE_WORDS:
        note = f"{note[: words[NOTE_WORDS - 1].end()]}\n[Shortened to {NOTE_WORDS} words.]"
    return shortened(note.strip(), SECTION_LIMIT)
