"""The prompts that wait for a seat. They are delivered once and in order, across crashes."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection, bindparam, select

from forkyard.ledger.envelope import FORKYARD, USER
from forkyard.ledger.queries import is_within
from forkyard.ledger.store import Transaction
from forkyard.seats.dropped import dropped_from
from forkyard.seats.events import Origin, PromptQueued, PromptsDiscarded
from forkyard.seats.tables import PENDING, PromptState, prompts

_STATES = select(prompts.c.seq, prompts.c.state).where(
    prompts.c.seat == bindparam("seat"), prompts.c.state.in_(PENDING)
)


@dataclass(frozen=True)
class Prompt:
    seq: int
    origin: Origin
    state: str
    session: str | None
    transcript_size: int | None
    attachments: tuple[Path, ...]
    text: str


def send(
    tx: Transaction,
    seat: str,
    text: str,
    *,
    origin: Origin,
    attachments: Sequence[Path | str] = (),
) -> int:
    """Queue a prompt. What must reach every successor in full has the origin task or user."""
    queued = PromptQueued(text=text, origin=origin, attachments=tuple(map(str, attachments)))
    return tx.append(queued, seat, actor=USER if origin in ("task", "user") else FORKYARD)


def naming_attachments(text: str, attachments: Sequence[Path | str]) -> str:
    return text + "".join(f"\n(Attached: {path})" for path in attachments)


def pending_states(db: Connection, seat: str) -> dict[int, str]:
    """The state of each pending prompt, by its sequence number."""
    return {seq: state for seq, state in db.execute(_STATES, {"seat": seat})}  # noqa: C416


def has_pending(db: Connection, seat: str) -> bool:
    """A prompt waits, or a turn was cut off and the next one will go on with it."""
    return bool(pending_states(db, seat))


def has_task(db: Connection, seat: str) -> bool:
    kept = (prompts.c.origin == "task") & (prompts.c.state != PromptState.DISCARDED)
    return db.scalar(select(prompts.c.seq).where(prompts.c.seat == seat, kept).limit(1)) is not None


def discard_pending(tx: Transaction, seat: str) -> None:
    """Drop what waits. A turn that is running stops."""
    if has_pending(tx.db, seat):
        tx.append(PromptsDiscarded(), seat)


def read_prompts(db: Connection, seat: str, states: Collection[PromptState]) -> list[Prompt]:
    query = select(prompts).where(prompts.c.seat == seat, prompts.c.state.in_(states))
    dropped = dropped_from(db, seat) if set(states) - set(PENDING) else ()
    return [
        Prompt(
            row.seq,
            row.origin,
            row.state,
            row.session,
            row.transcript_size,
            tuple(map(Path, json.loads(row.attachments))),
            row.text,
        )
        for row in db.execute(query.order_by(prompts.c.seq))
        if not is_within(row.seq, dropped)
    ]
