"""What was told, and what is still to be sent. A rebuild of the projected tables leaves these."""

from sqlalchemy import Column, Float, Integer, Table, Text

from forkyard.ledger.schema import metadata

# One row: the last event that was looked at.
alert_cursor = Table("alert_cursor", metadata, Column("seq", Integer, nullable=False))

alerted = Table(
    "alerted",
    metadata,
    Column("topic", Text, primary_key=True),
    Column("cause", Text, nullable=False),
)

outbox = Table(
    "alert_outbox",
    metadata,
    Column("target", Text, primary_key=True),  # "desktop", or an address's number in the settings.
    Column("topic", Text, primary_key=True),
    Column("cause", Text, nullable=False),
    Column("at", Float, nullable=False),
    Column("due_at", Float, nullable=False),
    Column("tries", Integer, nullable=False),
)
