"""Usage that backends reported to Forkyard, and usage read from their transcripts."""

from sqlalchemy import Boolean, Column, Float, Index, Integer, Table, Text

from forkyard.ledger.schema import metadata, projected_table

SPLIT_COUNTS = ("input", "output", "cache_read", "cache_write")
# The last is the part of cache_write that is kept for an hour, which costs more.
TRANSCRIPT_COUNTS = (*SPLIT_COUNTS, "cache_write_1h")

reported_usage = projected_table(
    "reported_usage",
    Column("request", Integer, primary_key=True),  # key_of(its id)
    Column("backend", Text, primary_key=True),
    Column("at", Float, nullable=False),
    Column("model", Text),
    Column("session", Text),
    Column("run", Text),
    Column("project", Text),
    Column("role", Text, nullable=False),
    Column("band", Integer, nullable=False),
    *(Column(name, Integer) for name in (*SPLIT_COUNTS, "total")),
    Column("approximate", Boolean, nullable=False),
    Column("cost_usd", Float),
    Index("reported_usage_by_run", "run"),
    Index("reported_usage_by_session", "session"),
    Index("reported_usage_by_time", "at"),
)

quota_windows = projected_table(
    "quota_windows",
    Column("backend", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("minutes", Integer),
    Column("used_percent", Float),
    Column("resets_at", Float),
    Column("at", Float, nullable=False),
)

# Backends delete old transcripts, so the rest is data, not a cache.

transcript_sums = Table(
    "transcript_sums",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("at", Integer, nullable=False),  # The start of its quarter of an hour.
    Column("backend", Text, nullable=False),
    Column("session", Text, nullable=False),
    Column("model", Text),
    Column("folder", Text),
    Column("band", Integer, nullable=False),
    *(Column(name, Integer) for name in TRANSCRIPT_COUNTS),
    Column("cost_usd", Float),
)

# What each request has added to its sum, so that a repeat of it adds only what it has gained.
transcript_requests = Table(
    "transcript_requests",
    metadata,
    Column("request", Integer, primary_key=True),
    Column("sum", Integer, nullable=False),
    *(Column(name, Integer) for name in TRANSCRIPT_COUNTS),
)

transcript_files = Table(
    "transcript_files",
    metadata,
    Column("path", Text, primary_key=True),
    Column("stamp", Text, nullable=False),
    Column("position", Integer, nullable=False),
    Column("fingerprint", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("skipped", Integer, nullable=False),
)

# Sessions that an earlier reader imported. Their sums go once their transcript is read again.
outdated_sessions = Table("outdated_sessions", metadata, Column("session", Text, primary_key=True))
