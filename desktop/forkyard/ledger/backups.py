"""Rotating copies of the database, and going back to one."""

import sqlite3
import time
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path

from forkyard.ledger import database
from forkyard.ledger.database import StorageError
from forkyard.system import locks, supervision
from forkyard.system.files import replace_file

KEPT = 7
INTERVAL_SECONDS = 24 * 3600


def list_backups(path: Path) -> list[Path]:
    """Newest first. They are numbered, as the clock may have been set back between two."""
    return sorted((path.parent / "backups").glob("[0-9]" * 6 + "-*.db"), reverse=True)


def back_up(path: Path, label: str = "daily") -> Path:
    """Copy through SQLite, as a file copy would miss the WAL. Only a sound copy is kept."""
    earlier = list_backups(path)
    number = int(earlier[0].name[:6]) + 1 if earlier else 1
    target = path.parent / "backups" / f"{number:06}-{label}-{_stamp()}.db"
    target.parent.mkdir(mode=0o700, exist_ok=True)
    _copy(path, target)
    for old in [backup for backup in earlier if f"-{label}-" in backup.name][KEPT - 1 :]:
        old.unlink(missing_ok=True)
    return target


def back_up_if_due(path: Path) -> None:
    """Back up once a day, in whichever process comes first."""
    with suppress(TimeoutError), locks.named_lock("backup").acquire(blocking=False):
        backups = list_backups(path)
        if not backups or abs(time.time() - backups[0].stat().st_mtime) > INTERVAL_SECONDS:
            back_up(path)


def is_sound(backup: Path) -> bool:
    # Immutable, so that looking leaves no WAL files beside it.
    address = f"{backup.as_uri()}?immutable=1"
    with suppress(sqlite3.Error), closing(sqlite3.connect(address, uri=True)) as db:
        db.execute("SELECT 1 FROM events")  # An empty file would pass the check.
        return bool(db.execute("PRAGMA quick_check").fetchone()[0] == "ok")
    return False


def restore(path: Path, backup: Path | None) -> Path:
    """Put `backup`, or with None an empty database, in place. Returns where the old files went."""
    if locks.others_are_working():  # They would go on writing to the old file.
        raise StorageError("Forkyard is still working. Close it and let its runs end first.")
    aside = path.parent / f"replaced-{_stamp()}"
    incoming = path.with_suffix(".incoming")
    with supervision.kept_away(), database.WriteLock(path).held():
        if backup:
            _copy(backup, incoming)
        aside.mkdir(mode=0o700)
        for file in path.parent.glob(f"{path.name}*"):
            replace_file(file, aside / file.name)
        if backup:
            replace_file(incoming, path)
        else:
            (path.parent / "backups").mkdir(mode=0o700, exist_ok=True)
            replace_file(path.parent / "backups", aside / "backups")
    return aside


def _stamp() -> str:
    return datetime.now(UTC).strftime("%Y%m%dT%H%M%S%fZ")


def _copy(source: Path, target: Path) -> None:
    partial = target.with_name("copy.partial")
    for leftover in target.parent.glob(f"{partial.name}*"):  # Of a process that was killed.
        leftover.unlink()
    try:
        with closing(database.connect(source)) as old, closing(database.connect(partial)) as new:
            old.backup(new)
            verdict = new.execute("PRAGMA quick_check").fetchone()[0]
        if verdict != "ok":
            raise database.DamagedDatabaseError(source, verdict)
        replace_file(partial, target)
    except sqlite3.Error as error:
        raise database.explain_failure(source, error) or StorageError(str(error)) from error
    finally:
        partial.unlink(missing_ok=True)
