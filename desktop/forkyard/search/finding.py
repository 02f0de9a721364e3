"""The newest places that hold some words."""

from contextlib import closing
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice

from sqlalchemy import Connection

from forkyard.ledger.queries import is_within
from forkyard.ledger.store import Ledger, driver_of
from forkyard.runs.records import titles_of
from forkyard.search.indexing import catch_up_soon
from forkyard.search.words import END, START, excerpt, query_for
from forkyard.seats.dropped import dropped_from
from forkyard.seats.records import find_seat
from forkyard.system.errors import BadInputError

WORDS_LIMIT = 500
MOST_COMPLETIONS = 40
_MATCHES = f"""
    SELECT seq, at, subject, run_id, highlight(search_texts, 0, '{START}', '{END}')
    FROM search_texts CROSS JOIN search_places ON seq = search_texts.rowid
    WHERE search_texts MATCH ? ORDER BY search_texts.rowid DESC
"""
_NEXT_WORD = "SELECT term FROM search_texts_terms WHERE term >= ? AND term <= ? LIMIT 1"


@dataclass(frozen=True)
class Hit:
    seq: int
    at: float
    text: str
    match: str  # As the text has it.
    run_id: str | None  # None in a lead's conversation.
    title: str
    seat: str | None = None  # None if `text` is the name of a changed file.
    role: str = ""
    project_id: str | None = None
    goal_id: str | None = None


@dataclass(frozen=True)
class Found:
    hits: list[Hit]
    has_more: bool
    unindexed: int  # The events that a worker has yet to index.


def find(ledger: Ledger, words: str, limit: int) -> Found:
    if len(words) > WORDS_LIMIT:
        raise BadInputError(f"The search is over the limit of {WORDS_LIMIT} characters.")
    unindexed = catch_up_soon(ledger)
    with ledger.read() as db:
        query = query_for(words, partial(_completions, db))
        hits = _hits(db, query, limit + 1) if query else []
    return Found(hits[:limit], len(hits) > limit, unindexed)


def _hits(db: Connection, query: str, limit: int) -> list[Hit]:
    dropped, seat_of = cache(partial(dropped_from, db)), cache(partial(find_seat, db))
    with closing(driver_of(db).execute(_MATCHES, (query,))) as matches:
        rows = list(
            islice((row for row in matches if not is_within(row[0], dropped(row[2]))), limit)
        )
    titles, hits = titles_of(db, (row[3] for row in rows)), []
    for seq, at, subject, run_id, marked in rows:
        text, match = excerpt(marked, is_path=subject == run_id)
        seat = seat_of(subject)
        where = (seat.id, seat.role, seat.project_id, seat.goal_id) if seat else ()
        hits.append(Hit(seq, at, text, match, run_id, titles.get(run_id, "The lead"), *where))
    return hits


def _completions(db: Connection, start: str) -> list[str] | None:
    """One seek for each word, however often it occurs."""
    found: list[str] = []
    while len(found) <= MOST_COMPLETIONS:
        bounds = (f"{found[-1]}\x01" if found else start, f"{start}\U0010ffff")
        if not (rows := driver_of(db).execute(_NEXT_WORD, bounds).fetchall()):
            return found
        found.append(rows[0][0])
    return None
