"""A row per run, for lists and the queue. The rest of a run is read from its events."""

from sqlalchemy import Boolean, Column, Float, Index, Integer, Text, column, table, text

from forkyard.ledger.schema import projected_table

runs = projected_table(
    "runs",
    # Microseconds since the epoch, made unique: the order of every list.
    Column("position", Integer, primary_key=True, autoincrement=False),
    Column("id", Text, nullable=False, unique=True),
    Column("project_id", Text),
    Column("origin", Text, nullable=False, server_default="forkyard"),
    Column("title", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("reason", Text),
    Column("detail", Text, nullable=False, server_default=""),
    Column("step", Text),
    Column("author", Text, nullable=False),
    Column("reviewer", Text),
    Column("model", Text),
    Column("created_at", Float, nullable=False),
    Column("updated_at", Float, nullable=False),
    Column("claimed_at", Float),
    Column("ended_at", Float),
    Column("work_seconds", Float),
    Column("attempt", Integer, nullable=False, server_default="0"),
    Column("approved_attempt", Integer),
    Column("planning", Boolean, nullable=False, server_default="0"),
    Column("archived", Boolean, nullable=False, server_default="0"),
    Column("fork_id", Text),
    Column("base_commit", Text),
    Column("target", Text),
    Column("tree", Text),
    Column("commit", Text),
    Column("branch", Text),
    Column("files", Integer),
    Column("added", Integer),
    Column("removed", Integer),
    Column("checks", Text, nullable=False, server_default="[]"),
    Column("check_count", Integer, nullable=False, server_default="0"),
    Column("race", Text),
    Column("after_run", Text),
    Column("queue_order", Float, nullable=False, server_default="0"),
    Column("remote", Boolean, nullable=False, server_default="0"),
    Column("host", Text),
    Column("worker", Text),
    Column("limited_backend", Text),
    Column("resume_at", Float),
    Column("goal_id", Text),
    Column("seen_at", Float),
    Column("pull_state", Text),
    Column("pull_words", Text, nullable=False, server_default=""),
    Column("pull_needs_you", Boolean, nullable=False, server_default="0"),
    Index("runs_by_pull_state", "pull_state", sqlite_where=text("pull_state IS NOT NULL")),
    Index("runs_by_project", "project_id", "archived", "position"),
    Index("runs_by_status", "status"),
    Index("runs_by_race", "race"),
    Index("runs_by_fork", "fork_id"),
    Index("runs_by_goal", "goal_id"),
    Index("runs_imported", "position", sqlite_where=text("origin != 'forkyard'")),
)

# Apart, as a prompt can be 1 MB and the row above changes often.
run_plans = projected_table(
    "run_plans",
    Column("id", Text, primary_key=True),
    Column("plan", Text, nullable=False),
    Column("prompt", Text, nullable=False),
)

merge_queue = projected_table(
    "merge_queue",
    Column("run_id", Text, primary_key=True),
    Column("project_id", Text, nullable=False),
    Column("position", Integer, nullable=False),
    Column("state", Text, nullable=False),
    Column("step", Text, nullable=False, server_default=""),
    Column("fixes", Integer, nullable=False, server_default="0"),
    Column("request", Text, nullable=False),
)

# Runs that left the merge queue against the user's will, until they are queued again.
refused_merges = projected_table(
    "refused_merges",
    Column("run_id", Text, primary_key=True),
    Column("why", Text, nullable=False),
)

# A merge that has begun to move its target, and is not known to have ended.
landings = projected_table(
    "landings",
    Column("project_id", Text, primary_key=True),
    Column("intent", Text, nullable=False),
)

# An FTS5 table of trigrams. Its rowid is minus the run's position, so the newest run comes first:
# FTS5 reads backwards at twice the cost.
run_search = projected_table("run_search", Column("rowid", Integer), Column("words", Text))
run_search.info["virtual"] = "fts5(words, tokenize='trigram')"
# FTS5's view of that index, which stores nothing: each trigram, and the rowid where it occurs.
run_search_places = table("run_search_places", column("term"), column("doc"))
