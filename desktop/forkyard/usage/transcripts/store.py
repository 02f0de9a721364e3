"""Stores what was read, so that a request counts once however often it is read."""

import json
from array import array
from collections import defaultdict
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, Table, delete, func, select

from forkyard.ledger.store import Ledger, driver_of
from forkyard.system.text import listing, plural
from forkyard.usage.amounts import sum_reported
from forkyard.usage.tables import (
    TRANSCRIPT_COUNTS,
    outdated_sessions,
    transcript_files,
    transcript_requests,
    transcript_sums,
)
from forkyard.usage.transcripts.batch import (
    REQUEST_WIDTH,
    UNREPORTED,
    Batch,
    Counts,
    Row,
    larger,
    packed,
    sum_row,
)
from forkyard.usage.transcripts.reading import Reading


def _insert(table: Table, verb: str = "INSERT OR REPLACE") -> str:
    return f"{verb} INTO {table.name} VALUES ({', '.join('?' * len(table.c))})"


def _insert_packed(rows: int) -> str:
    """OR FAIL, as SQLite would otherwise copy each page first, to undo the statement alone."""
    row = f"(?, ?{f', nullif(?, {UNREPORTED})' * len(TRANSCRIPT_COUNTS)})"
    return f"INSERT OR FAIL INTO {transcript_requests.name} VALUES {', '.join([row] * rows)}"


def _add_to(name: str, amount: str) -> str:
    return f"{name} = coalesce({name} + {amount}, {name}, {amount})"


# Plain SQL with tuples: a first import has some 200,000 rows for each gigabyte.
_KNOWN = "SELECT t.* FROM json_each(?) CROSS JOIN transcript_requests AS t ON request = value"
_REPORTED = """
    SELECT request, session FROM json_each(?) CROSS JOIN reported_usage ON request = value
    WHERE session NOT NULL
"""
_ADD_SUM = f"{_insert(transcript_sums, 'INSERT')} ON CONFLICT DO UPDATE SET " + ", ".join(
    _add_to(name, f"excluded.{name}") for name in (*TRANSCRIPT_COUNTS, "cost_usd")
)
_GROW_SUM = "UPDATE transcript_sums SET {} WHERE id = ?1".format(
    ", ".join(_add_to(name, f"?{at}") for at, name in enumerate(TRANSCRIPT_COUNTS, start=2))
)
# What a session counted before it named its model, or without naming it, if it names only one.
_NAME_MODELS = """
    WITH named AS (
        SELECT backend, session, min(model) AS model FROM transcript_sums
        WHERE session IN (SELECT session FROM transcript_sums WHERE model IS NULL)
        GROUP BY backend, session HAVING count(DISTINCT model) = 1
    )
    UPDATE transcript_sums AS sums SET model = named.model FROM named
    WHERE sums.model IS NULL AND sums.backend = named.backend AND sums.session = named.session
"""
_FORGET_FILE = "DELETE FROM transcript_files WHERE path = ?"
_ROWS_AT_ONCE = 100
_REQUESTS_PER_COMMIT = 30_000
_CACHE_KB = 24_000


@dataclass(frozen=True)
class Imported:
    changed: bool  # Whether any count is new.
    skipped: dict[str, int]  # Lines that could not be read, by file; from earlier readings too.
    problems: list[str]
    has_more: bool = False  # Older files were left for the next reading.

    def warnings(self) -> list[str]:
        if not self.skipped:
            return self.problems
        lines = plural(sum(self.skipped.values()), "unreadable line")
        files = listing(list(self.skipped), 3)
        return [f"Skipped {lines} (malformed, or over 64 MB) in {files}.", *self.problems]


def store_reading(
    ledger: Ledger, reading: Reading, progress: Callable[[int, int], object] | None = None
) -> Imported:
    """`progress` is given the bytes done and the bytes in all."""
    problems, done, changed = list(reading.problems), 0, False
    waiting: list[Batch] = []
    for batch in reading:
        if batch.sums or batch.cursors:
            waiting.append(batch)
        problems += batch.problems
        done += batch.bytes_read
        # Smaller toward the end, as the last commit overlaps no reading.
        is_late = done > reading.total_bytes * 0.8
        if sum(each.size for each in waiting) >= _REQUESTS_PER_COMMIT / (3 if is_late else 1):
            changed |= _store_together(ledger, waiting)
            waiting = []
        if progress:
            progress(done, reading.total_bytes)
    if waiting:
        changed |= _store_together(ledger, waiting)
    if changed:
        with ledger.write() as tx:
            tx.db.exec_driver_sql(_NAME_MODELS)
    if reading.gone:
        with ledger.write() as tx:
            _execute(tx.db, _FORGET_FILE, [(path,) for path in reading.gone])
    files = transcript_files.c
    with ledger.read() as db:
        skipped = db.execute(select(files.path, files.skipped).where(files.skipped > 0))
        lines = {row.path: row.skipped for row in skipped}
    return Imported(changed, lines, problems, reading.has_more)


def _store_together(ledger: Ledger, batches: list[Batch]) -> bool:
    """Keys are spread evenly, so a commit of any size writes most pages of the table."""
    with ledger.write() as tx:
        usual = tx.db.exec_driver_sql("PRAGMA cache_size").scalar()
        tx.db.exec_driver_sql(f"PRAGMA cache_size=-{_CACHE_KB}")
        _forget_outdated(tx.db, batches)
        changes = [_store_batch(tx.db, batch) for batch in batches]
        tx.db.exec_driver_sql(f"PRAGMA cache_size={usual}")
    return any(changes)


def _forget_outdated(db: Connection, batches: list[Batch]) -> None:
    """What an earlier reader made of the sessions that are being read again."""
    if not db.scalar(select(outdated_sessions.c.session).limit(1)):
        return
    read = {row[3] for batch in batches for row in batch.sums}.union(*(b.sessions for b in batches))
    listed = select(func.json_each(json.dumps(list(read))).table_valued("value"))
    is_read = outdated_sessions.c.session.in_(listed)
    is_outdated = transcript_sums.c.session.in_(select(outdated_sessions).where(is_read))
    sums = select(transcript_sums.c.id).where(is_outdated)
    if db.scalar(sums.limit(1)) is not None:
        db.execute(delete(transcript_requests).where(transcript_requests.c.sum.in_(sums)))
        db.execute(delete(transcript_sums).where(is_outdated))
    db.execute(delete(outdated_sessions).where(is_read))


def _store_batch(db: Connection, batch: Batch) -> bool:
    known = {row[0]: tuple(row) for row in db.exec_driver_sql(_KNOWN, (batch.keys,)).all()}
    reported = {row[0]: row[1] for row in db.exec_driver_sql(_REPORTED, (batch.keys,)).all()}
    sums, values = batch.sums, batch.values
    if known or reported:
        sums, requests = _unknown_part(batch, known, reported)
        values = packed(requests)
    grown = []
    gains = []
    for request in batch.requests if known else ():
        if (old := known.get(request[0])) and request[2:] != (before := old[2:]):
            after = larger(before, request[2:])
            if after != before:
                grown.append((*old[:2], *after))
                gains.append((old[1], *_gain(before, after)))
    _add_requests(db, values)
    _execute(db, _insert(transcript_requests), grown)
    _execute(db, _ADD_SUM, sums)
    _execute(db, _GROW_SUM, gains)
    _execute(db, _insert(transcript_files), [tuple(cursor) for cursor in batch.cursors])
    return bool(values or grown)


def _unknown_part(
    batch: Batch, known: Container[int], reported: dict[int, str]
) -> tuple[list[Row], list[Row]]:
    """The batch's sums and requests, with the sums that hold a known request worked out anew."""
    touched = {each[1] for each in batch.requests if each[0] in known or each[0] in reported}
    sums = [row for row in batch.sums if row[0] not in touched]
    requests = [each for each in batch.requests if each[1] not in touched]
    rest: dict[tuple[int, str | None], dict[int, Counts]] = defaultdict(dict)
    for each in batch.requests:
        if each[1] in touched and each[0] not in known:
            # A copy of a run's request in another session's file is still that run's request.
            rest[each[1], reported.get(each[0])][each[0]] = each[2:]
    places = {row[0]: row[1:7] for row in batch.sums if row[0] in touched}
    for (sum_id, owner), counts in rest.items():
        at, backend, session, model, folder, band = places[sum_id]
        place = (backend, owner or session, model, folder), at, band
        row = sum_row(place, counts.values(), sum_reported(map(batch.costs.get, counts)))
        sums.append(row)
        requests += [(key, row[0], *each) for key, each in counts.items()]
    return sums, requests


def _add_requests(db: Connection, values: "array[int]") -> None:
    """Many to a statement, which halves the time."""
    start = 0
    for rows in (_ROWS_AT_ONCE, 1):
        step = rows * REQUEST_WIDTH
        starts = range(start, len(values) - step + 1, step)
        driver_of(db).executemany(_insert_packed(rows), (values[at : at + step] for at in starts))
        start += len(starts) * step


def _gain(old: Counts, new: Counts) -> Counts:
    return tuple(None if b is None else b - (a or 0) for a, b in zip(old, new, strict=True))


def _execute(db: Connection, statement: str, rows: Sequence[Row]) -> None:
    driver_of(db).executemany(statement, rows)
