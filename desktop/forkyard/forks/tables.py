"""Forks, what their tools left in them, their snapshots and their conflicts."""

from sqlalchemy import JSON, Boolean, Column, Float, Index, Integer, Text

from forkyard.ledger.schema import projected_table

forks = projected_table(
    "forks",
    Column("id", Text, primary_key=True),
    Column("seq", Integer, nullable=False),
    Column("name", Text, nullable=False),
    Column("project_id", Text, nullable=False),
    Column("provider", Text, nullable=False),
    Column("path", Text, nullable=False),
    Column("host", Text),
    Column("status", Text, nullable=False),
    Column("owner", Text),
    Column("run_id", Text),
    Column("base_commit", Text, nullable=False),
    Column("dirty_commit", Text),
    Column("branch", Text, nullable=False),
    Column("source_branch", Text),
    Column("source_commit", Text, nullable=False),
    Column("created_at", Float, nullable=False),
    Column("warnings", JSON, nullable=False),
    Column("port", Integer, nullable=False),
    Column("session_id", Text),
    Column("is_scratch", Boolean, nullable=False),
    Column("is_set_up", Boolean, nullable=False, default=False),
    Column("tree_before_setup", Text),
    Column("frozen_tree", Text),
    Column("saved_at", Float, nullable=False, default=0),
    Column("merged_commit", Text),
    Column("merged_tree", Text),
    Column("merged_into", Text),
    Column("snapshot_id", Text),
    Column("snapshot_is_latest", Boolean, nullable=False, default=False),
    Column("reviewed_commit", Text),
    Column("made_ignored", JSON, nullable=False, server_default="[]"),
    Column("is_sandboxed", Boolean, nullable=False, server_default="0"),
    Column("is_resting", Boolean, nullable=False, server_default="0"),
    Index("forks_by_project", "project_id", "seq"),
    Index("forks_by_run", "run_id"),
    Index("forks_by_status", "status", "seq"),
)

byproducts = projected_table(
    "fork_byproducts",
    Column("fork_id", Text, primary_key=True),
    Column("path", Text, primary_key=True),  # Percent-encoded, as a name need not be UTF-8.
    Column("original", Text),  # "<mode> <blob>"; null for a file that was made.
    Column("altered", Text),
)

snapshots = projected_table(
    "fork_snapshots",
    Column("id", Text, primary_key=True),
    Column("fork_id", Text, nullable=False),
    Column("commit_id", Text, nullable=False),
    Column("at", Float, nullable=False),
    Index("fork_snapshots_by_fork", "fork_id"),
)

conflicts = projected_table(
    "fork_conflicts",
    Column("project_id", Text, nullable=False),
    Column("fork_id", Text, primary_key=True),
    Column("other_id", Text, primary_key=True),
    Column("paths", JSON, nullable=False),
)
