import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from forkyard import catalog
from forkyard.ledger import backups, versions
from forkyard.ledger.database import StorageError
from forkyard.ledger.store import Ledger
from forkyard.projects.registry import list_projects

NEXT = f"""
from alembic import op
revision, down_revision = "9000", "{versions.CURRENT}"
def upgrade():
    op.execute("UPDATE projects SET name = 'migrated'")
"""


def query(path, statement):
    with closing(sqlite3.connect(path)) as db, db:
        return db.execute(statement).fetchall()


@pytest.fixture
def next_version(ledger, project, tmp_path, monkeypatch):
    """Makes this a later Forkyard, with one more migration, whose file it returns."""
    folder = shutil.copytree(versions.MIGRATIONS, tmp_path / "100% migrations")
    script = folder / "versions" / "9000_next.py"
    script.write_text(NEXT)
    monkeypatch.setattr(versions, "MIGRATIONS", folder)
    monkeypatch.setattr(versions, "CURRENT", "9000")
    return script


def test_the_migrations_give_the_tables_that_the_code_declares(ledger):
    assert ScriptDirectory(str(versions.MIGRATIONS)).get_heads() == [versions.CURRENT]
    metadata = catalog.metadata
    virtual = tuple(name for name, table in metadata.tables.items() if "virtual" in table.info)

    def is_ordinary(_, name, *__):
        return not (name or "").startswith(virtual)

    with ledger.read() as db:
        context = MigrationContext.configure(db, opts={"include_object": is_ordinary})
        assert compare_metadata(context, metadata) == []


def test_an_older_database_is_backed_up_with_its_wal_and_migrated(ledger, next_version):
    with closing(Ledger()) as newer, newer.read() as db:
        assert [project.name for project in list_projects(db)] == ["migrated"]
    [backup] = backups.list_backups(ledger.path)
    assert query(backup, "SELECT name FROM projects") == [("shop",)]


def test_a_migration_that_fails_changes_nothing(ledger, next_version):
    next_version.write_text(f"{NEXT}    op.execute('DROP TABLE runs')\n    op.execute('nonsense')")
    with pytest.raises(StorageError, match="could not be upgraded"):
        Ledger()
    assert query(ledger.path, "SELECT name, (SELECT count(*) FROM runs) FROM projects") == [
        ("shop", 0)
    ]


def test_a_migration_waits_for_an_older_process(ledger, next_version, monkeypatch):
    hold = "from forkyard.system import locks; print(locks.process_name(), flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    monkeypatch.setattr(versions, "WAIT_FOR_OTHERS_SECONDS", 0)
    with subprocess.Popen([sys.executable, "-c", hold], **pipes) as older:
        older.stdout.readline()
        with pytest.raises(StorageError, match="older Forkyard is still working"):
            Ledger()
        older.communicate(b"\n")
    Ledger().close()
    assert query(ledger.path, versions.QUERY) == [("9000",)]


def test_a_newer_database_stops_writers_and_is_refused_untouched(ledger):
    query(ledger.path, "UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(StorageError, match="Restart Forkyard"), ledger.write():
        pass
    ledger.close()
    before = ledger.path.read_bytes()
    with pytest.raises(StorageError, match="newer Forkyard"):
        Ledger()
    assert ledger.path.read_bytes() == before
