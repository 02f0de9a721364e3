"""The updates that the events of seats and handoffs share."""

from collections.abc import Collection

from sqlalchemy import Connection, bindparam, select, update

from forkyard.ledger.envelope import Envelope
from forkyard.seats.tables import PromptState, prompts, seats

NO_HANDOFF = {
    "handoff_reason": None,
    "handoff_backend": None,
    "handoff_note": None,
    "handoff_model": None,
    "handoff_effort": None,
    "compacted": False,
}
NO_OCCUPANT = {
    **NO_HANDOFF,
    **dict.fromkeys(("occupant", "transcript_path", "failure")),
    **dict.fromkeys(("fill_tokens", "fill_window", "starting_tokens")),
}
_UPDATE_SEAT = update(seats).where(seats.c.id == bindparam("subject"))


def update_seat(db: Connection, envelope: Envelope, **values: object) -> None:
    db.execute(_UPDATE_SEAT, {"subject": envelope.subject, **values})


def model_for(db: Connection, envelope: Envelope, backend: str) -> dict[str, object]:
    """The model and effort of a seat that changes to this backend."""
    chosen = select(seats.c.handoff_model, seats.c.handoff_effort).where(
        seats.c.id == envelope.subject, seats.c.handoff_backend == backend
    )
    model, effort = db.execute(chosen).first() or (None, None)
    return {"model": model, "effort": effort}


def move_prompts(
    db: Connection,
    envelope: Envelope,
    old: Collection[PromptState],
    new: PromptState,
    only: Collection[int] | None = None,
    **values: object,
) -> None:
    change = update(prompts).where(prompts.c.seat == envelope.subject, prompts.c.state.in_(old))
    if only is not None:
        change = change.where(prompts.c.seq.in_(only))
    db.execute(change.values(state=new, **values))
