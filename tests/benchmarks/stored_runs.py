"""A data folder with years of runs, made by copying the rows of one real run.

Each copy was merged and has had its fork removed. It has all of its rows, and ten of its events.
The newest hundredth have all of their events, and each a change of its own.
"""

import hashlib
import os
import random
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path
from unittest import mock

from forkyard.forks.records import get_fork
from forkyard.forks.remove.removal import remove_fork
from forkyard.ledger import versions
from forkyard.ledger.backups import back_up_if_due
from forkyard.ledger.store import Ledger
from forkyard.projects.opening import open_project
from forkyard.system import supervision
from tests.benchmarks.figures import CACHE, cached
from tests.support.commands import wait_for
from tests.support.merging import merge
from tests.support.repos import git, make_repo
from tests.support.runs import DONE, EDIT, Yard
from tests.support.scripted import rule, verdict

PROMPT = "Template task"
CODE = "def handle_{0}(order):\n    return order.total * {0}  # In cents.\n" * 40
EVERY_RUNS_EVENTS = (
    *("run.created", "run.frozen", "run.reviewed", "run.committed", "run.ended", "run.merged"),
    *("fork.created", "usage.recorded"),
)
VERBS = ("Fix", "Add", "Retry", "Cache", "Rename", "Paginate", "Test", "Remove", "Document")
NOUNS = ("webhooks", "orders", "prices", "login", "search", "invoices", "emails", "the basket")
TWO_YEARS = 2 * 365 * 86400


def stored_runs(count):
    """The FORKYARD_HOME with so many runs. It is made again when the schema changes."""
    schema = sorted((Path(versions.__file__).parent / "migrations").rglob("*.sql"))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in schema)).hexdigest()[:8]
    name = f"runs-{count}-{digest}"
    for old in CACHE.glob(f"runs-{count}-*/"):
        if old.name != name:
            shutil.rmtree(old)
    yard = cached(name, lambda folder: _make(folder, count)) / "yard"
    with mock.patch.dict(os.environ, FORKYARD_HOME=str(yard)), closing(Ledger()) as ledger:
        back_up_if_due(ledger.path)  # Or the window would, in the middle of a measurement.
    return yard


def _make(folder, count):
    repo = make_repo(folder / "shop", {"a.txt": "a\n", "orders.py": CODE.format(0)})
    with (
        mock.patch.dict(os.environ, FORKYARD_HOME=str(folder / "yard")),
        closing(Ledger()) as ledger,
    ):
        yard = Yard(ledger, open_project(ledger, repo))
        yard.author(rule("", EDIT, DONE), model="claude-sonnet-4-5")
        yard.reviewer(verdict(), model="gpt-5-codex")
        run = yard.run(PROMPT, checks=["true"])
        merge(ledger, run.id)
        with ledger.read() as db:
            fork = get_fork(db, run.fork_id)
        remove_fork(ledger, fork, fork.path)
        wait_for(supervision.rest_file().exists, 120)  # It has the database open until then.
    changes = _commit_changes(repo, run.base_commit, count // 100)
    with closing(sqlite3.connect(ledger.path)) as db:
        db.executescript("PRAGMA journal_mode=OFF; PRAGMA cache_size=-900000")
        _list_copies(db, run, count, changes)
        tables = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB '*search_*'"
        for (table,) in db.execute(tables).fetchall():
            if table not in ("projects", "alembic_version", "alert_cursor"):
                _copy_rows(db, table, run, count - len(changes))
        # Or a worker would index the copies while they are measured.
        db.execute("DELETE FROM search_progress")
        db.execute("INSERT INTO search_progress SELECT max(seq) FROM events")
        db.execute("UPDATE alert_cursor SET seq = (SELECT max(seq) FROM events)")
        db.commit()
        db.execute("PRAGMA journal_mode=WAL")


def _commit_changes(repo, base, count):
    """The commit and tree of so many different changes to `base`, each merged into main."""
    stream = "reset refs/heads/main\nfrom refs/heads/main^0\n" + "".join(
        f"commit refs/heads/changes/{n}\ncommitter Dev <dev@example.com> 0 +0000\ndata 0\n"
        f"from {base}\nM 644 inline orders.py\ndata <<END\n{CODE.format(n + 1)}END\n"
        "commit refs/heads/main\ncommitter Dev <dev@example.com> 0 +0000\ndata 0\n"
        f"merge refs/heads/changes/{n}\n"
        for n in range(count)
    )
    subprocess.run(["git", "fast-import", "--quiet"], cwd=repo, input=stream.encode(), check=True)
    git(repo, "pack-refs", "--all")
    listed = git(repo, "for-each-ref", "--format=%(objectname) %(tree)", "refs/heads/changes")
    return [line.split() for line in listed.splitlines()]


def _list_copies(db, run, count, changes):
    rng = random.Random(1)
    changes = [(run.commit, run.tree)] * (count - len(changes)) + changes
    db.execute("CREATE TEMP TABLE copies (n INTEGER PRIMARY KEY, ago, name, prompt, head, tree)")
    for n, change in enumerate(changes, start=1):
        prompt = f"{rng.choice(VERBS)} {rng.choice(NOUNS)} for ticket {n}"
        name = f"{'-'.join(prompt.lower().split()[:2])}-{n:05x}"
        ago = 3600 + TWO_YEARS * (count - n) // count
        db.execute("INSERT INTO copies VALUES (?,?,?,?,?,?)", (n, ago, name, prompt, *change))


def _copy_rows(db, table, run, abridged):
    columns = [row[1] for row in db.execute(f"PRAGMA table_info({table})")]
    columns = ["rowid", *columns] if table == "run_search" else columns
    names = ", ".join(f'"{name}"' for name in columns)
    own = "kind NOT GLOB 'project.*'" if table == "events" else "1"
    db.execute(f"CREATE TEMP TABLE template AS SELECT {names} FROM {table} WHERE {own}")
    db.execute(f"DELETE FROM {table} WHERE {own}")
    if sample := db.execute("SELECT * FROM template").fetchone():
        values = ", ".join(_copied(table, *each) for each in zip(columns, sample, strict=True))
        kept = f"n > {abridged} OR kind IN {EVERY_RUNS_EVENTS}" if table == "events" else "1"
        select = f"SELECT {values} FROM copies AS c CROSS JOIN template AS t WHERE {kept}"
        old = {"name": run.name, "prompt": PROMPT, "head": run.commit, "tree": run.tree}
        db.execute(f"INSERT INTO {table} ({names}) {select}", old)
    db.execute("DROP TABLE template")


def _copied(table, column, sample):
    """The SQL for a column's value in copy number n."""
    value = f't."{column}"'
    if column == "position":
        return f"{value} - ago * 1000000"
    if column == "rowid":
        return f"{value} + ago * 1000000"
    if column == "seq":
        return f"{value} + n * 1000"
    if column == "request":
        return f"{value} / 2 + n"
    if column in ("session", "occupant") or (table, column) == ("sessions", "id"):
        return f"{value} || '-' || n"
    if isinstance(sample, float) and sample > 1e9:
        return f"{value} - ago"
    if (table, column) == ("presence", "state"):
        return "'offline'"
    if (table, column) == ("sessions", "ended"):
        return "t.started - ago + 600"
    if (table, column) == ("fork_snapshots", "id"):
        return f"{value} || '-' || n"
    if isinstance(sample, str):
        for part in ("name", "prompt", "head", "tree"):
            value = f"replace({value}, :{part}, c.{part})"
    return value
