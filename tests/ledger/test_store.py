import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from sqlalchemy import insert, select, text

from forkyard import catalog
from forkyard.catalog import rebuild_tables
from forkyard.ledger.events import Event
from forkyard.ledger.queries import read_events
from forkyard.ledger.store import Ledger
from forkyard.projects.events import ProjectAdded
from forkyard.projects.tables import projects

WRITER = """
import sys
from forkyard.ledger.store import Ledger
from forkyard.projects.events import ProjectAdded
ledger = Ledger()
for _ in range(40):
    with ledger.write() as tx:
        seen = tx.db.exec_driver_sql("SELECT count(*) FROM projects").scalar()
        tx.append(ProjectAdded(path=f"/{seen}", org="o", name=sys.argv[1]), str(seen))
"""


def added(path="/a"):
    return ProjectAdded(path=path, org="local", name="a")


def paths(ledger):
    with ledger.read() as db:
        return db.scalars(select(projects.c.path)).all()


def test_an_event_and_its_projection_commit_together_or_not_at_all(ledger):
    with pytest.raises(KeyError), ledger.write() as tx:
        tx.append(added(), "a")
        raise KeyError
    assert (ledger.last_seq(), paths(ledger)) == (0, [])
    ledger.append(added(), "a")
    assert (ledger.last_seq(), paths(ledger)) == (1, ["/a"])


def test_a_projection_that_fails_is_undone_and_its_event_is_kept(ledger, caplog):
    class HalfDone(Event):
        def project(self, db, envelope):
            db.execute(insert(projects).values(id="x", path="/x", org="o", name="x", added_at=0))
            raise ValueError

    HalfDone.kind = "test.half_done"
    with ledger.write() as tx:
        tx.append(HalfDone(), "x")
        tx.append(added(), "a")
    assert (ledger.last_seq(), paths(ledger)) == (2, ["/a"])
    assert "stored but not projected" in caplog.text
    caplog.clear()


def test_text_that_is_not_unicode_is_stored(ledger):
    ledger.append(added("/caf\udce9"), "a")
    with ledger.read() as db:
        assert read_events(db)[0].decode().path.startswith("/caf")


def test_processes_that_create_and_write_at_once_each_see_the_last_write():
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, name]) for name in "abc"]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    with closing(Ledger()) as ledger:
        assert sorted(int(path[1:]) for path in paths(ledger)) == list(range(120))


def test_rebuilt_tables_equal_the_live_ones(yard):
    yard.run(checks=["true"])
    yard.reply(yard.run(checks=["false"]), "Again")
    projected = [t for t in catalog.metadata.tables.values() if t.info.get("projected")]

    def rows():
        with yard.ledger.read() as db:
            return {t.name: sorted(map(repr, db.execute(select(t)))) for t in projected}

    live = rows()
    with closing(sqlite3.connect(yard.ledger.path)) as db, db:
        db.execute("UPDATE runs SET status = 'merged'")
    assert rebuild_tables(yard.ledger).skipped == 0
    assert rows() == live and len(live["runs"]) == 2
    with yard.ledger.read() as db:
        assert db.scalar(text("PRAGMA integrity_check")) == "ok"
