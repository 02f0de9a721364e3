"""Creates the database, migrates an older one and refuses a newer one."""

import sqlite3
import time
from contextlib import closing
from pathlib import Path

from forkyard.ledger import backups, database
from forkyard.ledger.database import DamagedDatabaseError, StorageError
from forkyard.system import locks, supervision
from forkyard.system.files import replace_file

FIRST = "0001"
CURRENT = "0003"
MIGRATIONS = Path(__file__).parent / "migrations"
QUERY = "SELECT version_num FROM alembic_version"
WAIT_FOR_OTHERS_SECONDS = 30


def prepare(path: Path) -> None:
    try:
        stored = _stored_version(path)
        if stored == CURRENT:
            return
        if stored and stored < CURRENT:
            _wait_for_other_processes()
        with database.WriteLock(path).held():
            stored = _stored_version(path)
            if stored is None:
                _create(path)
            elif stored < CURRENT:
                backups.back_up(path, f"before-{CURRENT}")
                _migrate(path)
    except sqlite3.Error as error:
        explained = database.explain_failure(path, error)
        raise explained or DamagedDatabaseError(path, str(error)) from error


def require_current(stored: str | None) -> None:
    if stored != CURRENT:
        raise StorageError("A newer Forkyard has upgraded the database. Restart Forkyard.")


def first_schema() -> list[str]:
    return statements_of(FIRST)


def statements_of(version: str = "") -> list[str]:
    """The SQL of one version, or of all in order."""
    files = sorted((MIGRATIONS / "versions").glob(f"{version}*.sql"))
    scripts = (file.read_text(encoding="utf-8") for file in files)
    return [each for script in scripts for each in script.split(";\n") if each.strip()]


def _stored_version(path: Path) -> str | None:
    if not path.exists():
        if backups.list_backups(path):
            raise DamagedDatabaseError(path, "the file is gone")
        return None
    # _create puts a whole file in place, so an empty one has lost its contents.
    if path.stat().st_size == 0:
        raise DamagedDatabaseError(path, "the file is empty")
    with closing(database.connect(path)) as db:
        stored = str((db.execute(QUERY).fetchone() or [""])[0])
    if not stored:
        raise DamagedDatabaseError(path, "it has no version")
    if stored > CURRENT:
        raise StorageError(
            f"The database {path} is from a newer Forkyard (format {stored}; this one reads "
            f"{CURRENT}). It was not changed. Upgrade Forkyard to open it."
        )
    return stored


def _create(path: Path) -> None:
    # Plain SQL, since importing Alembic would add a second to the first start.
    partial = path.with_suffix(".new")
    partial.unlink(missing_ok=True)
    with closing(database.connect(partial)) as db:
        db.execute("BEGIN")
        for statement in statements_of():
            db.execute(statement)
        db.execute("CREATE TABLE alembic_version (version_num VARCHAR(32) NOT NULL PRIMARY KEY)")
        db.execute("INSERT INTO alembic_version VALUES (?)", (CURRENT,))
        db.execute("COMMIT")
        db.execute("PRAGMA journal_mode=WAL")
    supervision.note_rest()
    replace_file(partial, path)


def _wait_for_other_processes() -> None:
    deadline = time.monotonic() + WAIT_FOR_OTHERS_SECONDS
    while locks.others_are_working():
        if time.monotonic() > deadline:
            raise StorageError(
                "The database needs an upgrade, but an older Forkyard is still working. "
                "Let its runs end and close it, then try again."
            )
        time.sleep(0.2)


def _migrate(path: Path) -> None:
    from alembic import command
    from alembic.config import Config
    from sqlalchemy import NullPool, create_engine
    from sqlalchemy.exc import DBAPIError

    engine = create_engine("sqlite://", creator=lambda: database.connect(path), poolclass=NullPool)
    with engine.connect() as db:
        db.exec_driver_sql("BEGIN IMMEDIATE")
        config = Config(attributes={"connection": db})
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        try:
            command.upgrade(config, CURRENT)
            db.commit()
        except DBAPIError as error:
            cause = database.explain_failure(path, error.orig) or error.orig
            raise StorageError(
                f"The database {path} could not be upgraded, and was left as it was: {cause}"
            ) from error
