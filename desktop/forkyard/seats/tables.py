"""Seats, the prompts sent to them, and the log of their handoffs."""

from enum import StrEnum

from sqlalchemy import Boolean, Column, Float, Index, Integer, Text

from forkyard.ledger.schema import projected_table


class PromptState(StrEnum):
    WAITING = "waiting"
    SENT = "sent"  # Handed to a session, which has not yet shown that it read it.
    DELIVERED = "delivered"  # Read, but its turn is not complete.
    DONE = "done"
    DISCARDED = "discarded"


UNDELIVERED = (PromptState.WAITING, PromptState.SENT)
PENDING = (*UNDELIVERED, PromptState.DELIVERED)

seats = projected_table(
    "seats",
    Column("id", Text, primary_key=True),
    Column("project_id", Text, nullable=False),
    Column("label", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("agent", Text, nullable=False),
    Column("run_id", Text),
    Column("task", Text, nullable=False),
    Column("backend", Text, nullable=False),
    Column("model", Text),
    Column("effort", Text),
    Column("opened_at", Float, nullable=False),
    Column("holder", Text),
    Column("occupant", Text),
    Column("transcript_path", Text),
    Column("fill_tokens", Integer),
    Column("fill_window", Integer),
    Column("starting_tokens", Integer),
    Column("compacted", Boolean, nullable=False, default=False),
    Column("failure", Text),
    Column("handoff_reason", Text),
    Column("handoff_backend", Text),
    Column("handoff_note", Text),
    Column("handoff_model", Text),
    Column("handoff_effort", Text),
    Index("seats_by_run", "run_id"),
    Index("seats_by_project", "project_id", "opened_at"),
)

prompts = projected_table(
    "seat_prompts",
    Column("seq", Integer, primary_key=True),
    Column("seat", Text, nullable=False),
    Column("origin", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("session", Text),
    Column("transcript_size", Integer),
    Column("attachments", Text, nullable=False),
    Column("text", Text, nullable=False),
    Index("seat_prompts_by_state", "seat", "state"),
)

handoffs = projected_table(
    "handoffs",
    Column("seat", Text, primary_key=True),
    Column("at", Float, primary_key=True),
    Column("to_session", Text, primary_key=True),
    Column("seq", Integer, nullable=False),
    Column("successor", Text),
    Column("event", Text, nullable=False),
)
