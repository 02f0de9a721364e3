"""Where each schedule stands, and each time that it fired. What it is, is in the settings."""

from sqlalchemy import Boolean, Column, Float, Index, Integer, Text

from forkyard.ledger.schema import projected_table

schedules = projected_table(
    "schedules",
    Column("name", Text, primary_key=True),
    Column("trigger", Text, nullable=False),
    Column("zone", Text, nullable=False),
    Column("added_at", Float, nullable=False),
    Column("since", Float, nullable=False),  # Earlier times are done with.
    Column("resumed_seq", Integer, nullable=False),  # Earlier failures do not count.
    Column("is_paused", Boolean, nullable=False),
    Column("problem", Text),  # Set if failures paused it.
)

firings = projected_table(
    "firings",
    Column("seq", Integer, primary_key=True, autoincrement=False),
    Column("name", Text, nullable=False),
    Column("at", Float, nullable=False),
    Column("run_id", Text),
    Column("problem", Text),
    Column("issue", Integer),
    Column("labelling", Text),
    Index("firings_by_name", "name", "seq"),
    Index("firings_by_run", "run_id"),
)
