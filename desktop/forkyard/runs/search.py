"""Finds words in runs, through an index of trigrams."""

from itertools import product

from sqlalchemy import ColumnElement, Connection, func, or_, select

from forkyard.runs.tables import run_search, run_search_places

# A word that occurs more often than this is found sooner by a scan from the newest run.
RARE_PLACES = 1000


def searched_text(run_id: str, author: str, prompt: str) -> str:
    """With two more spaces, so that a trigram starts at every letter."""
    return f"{run_id} {author} {prompt}  "


def containing(db: Connection, words: list[str]) -> list[ColumnElement[bool]]:
    """Conditions on `run_search` that hold for a run with all these words, in any case."""
    text = run_search.c.words
    short = [_spellings(word) for word in dict.fromkeys(words) if len(word) < 3]
    conditions = [or_(*(func.instr(text, each) > 0 for each in word)) for word in short]
    for word in short:
        if (rowids := _rowids_if_rare(db, word)) is not None:
            conditions.append(run_search.c.rowid.in_(rowids))
            break
    if phrases := ['"' + word.replace('"', '""') + '"' for word in words if len(word) >= 3]:
        conditions.append(text.match(" ".join(phrases)))
    return conditions


def _rowids_if_rare(db: Connection, spellings: list[str]) -> list[int] | None:
    """FTS5 matches nothing shorter than a trigram, but it lists those that start with a word."""
    places = run_search_places.c
    found: list[int] = []
    for start in spellings:
        starting = select(places.doc).where(places.term.between(start, start + "\U0010ffff" * 2))
        found += db.scalars(starting.limit(RARE_PLACES))
        if len(found) >= RARE_PLACES:
            return None
    return sorted(set(found))


def _spellings(word: str) -> list[str]:
    """SQLite's lower() knows only ASCII."""
    cases = (
        {
            case
            for case in (letter, letter.lower(), letter.upper(), letter.casefold())
            if not case[1:]
        }
        for letter in word
    )
    return sorted(map("".join, product(*cases)), reverse=True)
