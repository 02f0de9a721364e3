"""Goals and their tasks. How far a goal has come is read from its runs, and is not stored."""

from sqlalchemy import JSON, Boolean, Column, Float, Integer, Text

from forkyard.ledger.schema import projected_table

goals = projected_table(
    "goals",
    Column("id", Text, primary_key=True),
    Column("project_id", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("branch", Text, nullable=False),
    Column("target", Text),
    Column("base_commit", Text, nullable=False),
    Column("plan", Text, nullable=False),
    Column("budget_usd", Float),
    Column("agreed_in_advance", Boolean, nullable=False),
    Column("created_at", Float, nullable=False),
    Column("review_run", Text),
    Column("reviews", Integer, nullable=False),
    Column("seen_seq", Integer, nullable=False),
)

tasks = projected_table(
    "goal_tasks",
    Column("goal_id", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("position", Integer, nullable=False),
    Column("prompt", Text, nullable=False),
    Column("after", JSON, nullable=False),
    Column("author", Text),
    Column("run_id", Text),
    Column("is_skipped", Boolean, nullable=False),
)
