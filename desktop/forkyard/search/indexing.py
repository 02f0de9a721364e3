"""Brings the index up to date, a batch at a time. Any number of processes may do so at once."""

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from sqlite3 import Connection as Driver

from sqlalchemy import Connection

from forkyard.ledger.store import Ledger, driver_of
from forkyard.runs.records import get_run, run_project
from forkyard.search.words import indexed
from forkyard.system import supervision
from forkyard.system.errors import ForkyardError

BATCH = 2000  # Events. A search indexes this many by itself, and a worker does more.
# For each kind: the field that joins its events into one text, and the fields with text.
_SAID = {
    "seat.prompt": (None, ("text",)),
    "seat.said": ("message", ("text",)),
    "seat.tool_started": ("call", ("summary", "patch")),
    "seat.tool_finished": ("call", ("output",)),
    "seat.asked": (None, ("question",)),
    "seat.answered": (None, ("answer",)),
    "seat.turn_ended": (None, ("message",)),
}
_CHANGED = ("run.frozen", "run.files_rewound", "ostraka.imported")
_EVENTS = """
    SELECT seq, at, kind, subject, payload, seats.run_id, seats.role
    FROM events LEFT JOIN seats ON seats.id = subject WHERE seq > ? ORDER BY seq LIMIT ?
"""
_DONE = "SELECT coalesce(max(seq), 0) FROM search_progress"
_STANDS = "SELECT 1 FROM seats WHERE id = ?1 UNION ALL SELECT 1 FROM runs WHERE id = ?1"
_EARLIER = """
    SELECT seq, text FROM search_places JOIN search_texts ON search_texts.rowid = seq
    WHERE subject = ? AND part = ?
"""


@dataclass
class _Text:
    seq: int
    at: float
    run_id: str | None
    text: str = ""


Texts = dict[tuple[str, str], _Text]  # By subject and part.


def backlog(db: Connection) -> int:
    """How many events are not indexed yet."""
    query = f"SELECT coalesce(max(seq), 0) - ({_DONE}) FROM events"
    return int(driver_of(db).execute(query).fetchone()[0])


def catch_up(ledger: Ledger, progress: Callable[[str], None] = lambda step: None) -> None:
    while (left := _index_batch(ledger)) > 0:
        progress(f"Indexing the conversations: {left:,} events to go")


def catch_up_soon(ledger: Ledger) -> int:
    """Index a little now, or have a worker index much. Returns how many events that leaves."""
    with ledger.read() as db:
        left = backlog(db)
    if left > 2 * BATCH:
        supervision.start_worker("search", "index")
        return left
    if left:
        catch_up(ledger)
    return 0


def _index_batch(ledger: Ledger) -> int:
    """Returns how many of the events that there were at its start are left."""
    said: Texts = {}
    changed: Texts = {}
    with ledger.read() as db:
        left, [done] = backlog(db), driver_of(db).execute(_DONE).fetchone()
        rows = driver_of(db).execute(_EVENTS, (done, BATCH)).fetchall()
    for seq, at, kind, subject, payload, run_id, role in rows:
        if kind in _CHANGED:
            changed[subject, ""] = _Text(seq, at, subject)
        elif kind in _SAID and role and (found := _words_in(kind, payload, role)):
            entry = said.setdefault((subject, found[0] or str(seq)), _Text(seq, at, run_id))
            entry.text += found[1]
    for (run_id, _), entry in changed.items():
        entry.text = "\n".join(_changed_files(ledger, run_id))
    if not rows:
        return 0
    with ledger.write() as tx:
        driver = driver_of(tx.db)
        if driver.execute(_DONE).fetchone()[0] == done:  # Else another process was quicker.
            _store(driver, said | changed)
            driver.execute("DELETE FROM search_progress")
            driver.execute("INSERT INTO search_progress VALUES (?)", (rows[-1][0],))
    return int(left - (rows[-1][0] - done))


def _words_in(kind: str, payload: str, role: str) -> tuple[str, str] | None:
    """The part that the event belongs to, and its text."""
    key, names = _SAID[kind]
    try:
        fields = json.loads(payload)
        text = "\n".join(fields.get(name, "") for name in names)
    except (ValueError, TypeError, AttributeError):
        return None
    # What Forkyard tells a reviewer or a lead only repeats the task and the diff.
    if not text or (role != "author" and fields.get("origin", "user") != "user"):
        return None
    return f"{key}:{fields.get(key)}" if key else "", text if key == "message" else f"{text}\n"


def _changed_files(ledger: Ledger, run_id: str) -> Iterable[str]:
    with suppress(ForkyardError):  # The run was pruned, or its repository is gone.
        with ledger.read() as db:
            run = get_run(db, run_id)
            git = run_project(db, run).git()
        if run.base_commit and (new := run.tree or run.commit):
            return git.changed_paths(run.base_commit, new)
    return ()


def _store(db: Driver, found: Texts) -> None:
    standing = {
        s for s in {subject for subject, _ in found} if db.execute(_STANDS, (s,)).fetchone()
    }
    texts, places, outdated = [], [], []
    for (subject, part), entry in found.items():
        if subject not in standing:
            continue
        earlier = db.execute(_EARLIER, (subject, part)).fetchone()
        outdated += [earlier[:1]] if earlier else []
        # A message or a call goes on, but a run's files are replaced.
        if earlier and part:
            texts.append((earlier[0], earlier[1] + indexed(entry.text)))
        else:
            texts.append((entry.seq, indexed(entry.text)))
            places.append((entry.seq, entry.at, subject, entry.run_id, part))
    db.executemany("DELETE FROM search_texts WHERE rowid = ?", sorted(outdated))
    db.executemany("DELETE FROM search_places WHERE seq = ? AND part = ''", outdated)
    db.executemany("INSERT INTO search_texts (rowid, text) VALUES (?, ?)", sorted(texts))
    db.executemany("INSERT INTO search_places VALUES (?, ?, ?, ?, ?)", places)
