"""The numbers on both sides of a handoff, which exist to tune at_percent."""

import re
from collections.abc import Sequence

from sqlalchemy import Connection

from forkyard.ledger.events import Event
from forkyard.ledger.store import Ledger
from forkyard.seats.events import AgentAsked, CallStarted, PromptsDelivered, TurnFinished
from forkyard.seats.handoffs.events import Cycle, Successor, SuccessorMeasured
from forkyard.seats.handoffs.log import Handoff, handoff_to
from forkyard.seats.history import past
from forkyard.seats.prompts import read_prompts
from forkyard.seats.records import Seat, get_seat
from forkyard.seats.tables import PromptState
from forkyard.usage.amounts import sum_reported
from forkyard.usage.events import UsageRecorded

PROMPTS_MEASURED = 10
CALLS_MEASURED = 30
_CORRECTION = re.compile(
    r"\bI (already |just )?(said|told you|asked (you|for))\b"
    r"|\byou(['’]ve| have)? (missed|forgot|forgotten|ignored|skipped|misunderstood)\b"
    r"|\b(that|this|it)(['’]s| is| was) (wrong|incorrect|not (right|what I))\b",
    re.IGNORECASE,
)
_ASK_TOOL = re.compile(r"forkyard\W*_*ask$")


def is_correction(prompt: str) -> bool:
    return bool(_CORRECTION.search(prompt))


def cycle_of(db: Connection, seat: Seat, *, counts_requests: bool) -> Cycle:
    """The occupant's own work, without the reading of its brief and the writing of its note."""
    used = past(db, seat.id, UsageRecorded, session=seat.occupant)
    rows = {usage.request: usage for _, usage in used if usage.role != "handoff"}.values()
    sent = [sum_reported((u.input, u.cache_read, u.cache_write)) for u in rows]
    # A combined figure does not say how much of it was sent.
    is_whole = not any(u.total and u.input is None for u in rows)
    return Cycle(
        # A row with no input only completes other rows' output or cost.
        requests=sum(map(bool, sent)) if counts_requests else None,
        turns=sum(1 for _ in past(db, seat.id, TurnFinished, session=seat.occupant)),
        prompt_tokens=sum_reported(sent) if is_whole else None,
    )


def measure_occupant(ledger: Ledger, seat: str, *, work_ended: bool) -> None:
    """Fill in the occupant's row after its tenth prompt, or when its work has ended.

    A reply can take up work that had ended. The row is then measured again, up to that prompt.
    """
    with ledger.read() as db:
        row = handoff_to(db, seat, get_seat(db, seat).occupant)
        if not row:
            return
        successor, prompts = _measure(db, row)
    if (work_ended or prompts >= PROMPTS_MEASURED) and successor != row.successor:
        ledger.append(SuccessorMeasured(successor=successor), seat, session=row.event.to_session)


def _measure(db: Connection, row: Handoff) -> tuple[Successor, int]:
    types: Sequence[type[Event]] = (PromptsDelivered, CallStarted, AgentAsked, TurnFinished)
    prompts: list[int] = []
    calls: list[CallStarted] = []
    turns = questions = 0
    for _, event in past(db, row.seat, *types, session=row.event.to_session, after=row.seq):
        match event:
            case PromptsDelivered():
                prompts += event.prompts
            case CallStarted(subagent=False):
                calls.append(event)
                questions += bool(_ASK_TOOL.search(event.name))
            case AgentAsked():
                questions += 1
            case TurnFinished():
                turns += 1
                questions += event.complete and event.answer.rstrip().endswith("?")
                if len(prompts) >= PROMPTS_MEASURED:
                    break
    read = {path for call in calls[:CALLS_MEASURED] for path in call.reads}
    corrections = sum(
        prompt.origin == "user" and is_correction(prompt.text)
        for prompt in read_prompts(db, row.seat, (PromptState.DELIVERED, PromptState.DONE))
        if prompt.seq in prompts[:PROMPTS_MEASURED]
    )
    reread = len(read.intersection(row.event.read_paths))
    measured = Successor(
        turns=turns, reread_files=reread, questions=questions, corrections=corrections
    )
    return measured, len(prompts)
