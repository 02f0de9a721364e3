"""Agents' states, sessions, asks and rules, and the live activity behind them."""

from sqlalchemy import JSON, Boolean, Column, Float, Index, Integer, Table, Text, text

from forkyard.ledger.schema import metadata, projected_table

presence = projected_table(
    "presence",
    Column("agent", Text, primary_key=True),
    Column("state", Text, nullable=False),
    Column("since", Float, nullable=False),
    Column("status_state", Text),
    Column("status_text", Text),
    Column("status_task", Text),
    Column("status_at", Float),
    Index("presence_by_state", "state", "since"),
)

sessions = projected_table(
    "sessions",
    Column("id", Text, primary_key=True),
    Column("agent", Text, nullable=False),
    Column("started", Float, nullable=False),
    Column("ended", Float),
    Index("sessions_by_agent", "agent", "ended"),
)

asks = projected_table(
    "asks",
    Column("id", Text, primary_key=True),
    Column("seq", Integer, nullable=False),
    Column("agent", Text, nullable=False),
    Column("process", Text, nullable=False),
    Column("project_id", Text),
    Column("run_id", Text),
    Column("kind", Text, nullable=False),
    Column("tool", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("detail", Text, nullable=False),
    Column("options", JSON, nullable=False),
    Column("at", Float, nullable=False),
    Column("closed_at", Float),
    Column("decision", Text),  # Stays null if the ask was withdrawn.
    Column("text", Text),
    Column("reason", Text, nullable=False, server_default=""),
    Column("leaves_sandbox", Boolean, nullable=False, server_default="0"),
    Index("asks_by_run", "run_id"),
    Index("open_asks", "seq", sqlite_where=text("closed_at IS NULL")),
)

rules = projected_table(
    "permission_rules",
    Column("id", Text, primary_key=True),
    Column("project_id", Text, nullable=False),
    Column("tool", Text, nullable=False),
    Column("detail", Text, nullable=False),
    Column("at", Float, nullable=False),
    Column("is_prefix", Boolean, nullable=False, server_default="0"),
    Column("run_id", Text),  # Null for the whole project.
    Index("rules_by_tool", "project_id", "tool"),
)

# The row EVERYONE pauses all; an agent's own row overrides it.
EVERYONE = "*"
pauses = projected_table(
    "pauses",
    Column("agent", Text, primary_key=True),
    Column("paused", Boolean, nullable=False),
)

# The user's messages that no `wait` has returned yet.
messages = projected_table(
    "agent_messages",
    Column("seq", Integer, primary_key=True),
    Column("agent", Text, nullable=False, index=True),
    Column("text", Text, nullable=False),
)

# The last two change with every request, so they are written directly and not projected.
agents = Table(
    "agents",
    metadata,
    Column("agent", Text, primary_key=True),
    Column("backend", Text),
    Column("project_id", Text),
    Column("run_id", Text, index=True),
    Column("seat", Text),
    Column("requested_at", Float),
    Column("fill_tokens", Integer),
    Column("fill_window", Integer),
    Column("at_percent", Integer),
)

holds = Table(
    "agent_holds",
    metadata,
    Column("id", Text, primary_key=True),
    Column("agent", Text, nullable=False),
    Column("process", Text, nullable=False),
    Column("waits", Integer, nullable=False),
    Column("status_at", Float),
)
