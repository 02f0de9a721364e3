"""The index. It follows the ledger at a distance, so that no agent's stream waits for it."""

from sqlalchemy import Column, Connection, Float, Index, Integer, Table, Text, delete, select
from sqlalchemy.schema import SchemaItem

from forkyard.ledger.schema import metadata


def _derived_table(name: str, *columns: SchemaItem) -> Table:
    """A rebuild empties it, and the indexer fills it again."""
    return Table(name, metadata, *columns, info={"derived": True})


# An FTS5 table of words. Its rowid is the place's `seq`.
texts = _derived_table("search_texts", Column("rowid", Integer), Column("text", Text))
texts.info["virtual"] = "fts5(text, tokenize='unicode61 remove_diacritics 2')"

places = _derived_table(
    "search_places",
    Column("seq", Integer, primary_key=True),  # The event with which the text began.
    Column("at", Float, nullable=False),
    Column("subject", Text, nullable=False),  # A seat; or a run, for the names of its files.
    Column("run_id", Text),
    Column("part", Text, nullable=False),  # The message or call whose events join up.
    Index("search_places_by_part", "subject", "part"),
    Index("search_places_by_run", "run_id"),
)

# One row: the last event that is indexed.
progress = _derived_table("search_progress", Column("seq", Integer, primary_key=True))


def forget_run(db: Connection, run_id: str) -> None:
    its_own = places.c.run_id == run_id
    db.execute(delete(texts).where(texts.c.rowid.in_(select(places.c.seq).where(its_own))))
    db.execute(delete(places).where(its_own))
