"""The database's backups."""

from datetime import datetime
from pathlib import Path

from forkyard.api.requests import request
from forkyard.ledger import backups, database


@request
def back_up() -> None:
    backups.back_up_if_due(database.default_path())


@request
def sound_backups() -> list[tuple[str, Path]]:
    found = filter(backups.is_sound, backups.list_backups(database.default_path()))
    return [(f"{datetime.fromtimestamp(p.stat().st_mtime):%d %b %Y, %H:%M}", p) for p in found]


@request
def restore(backup: Path | None) -> Path:
    """Restore a backup, or with None start empty. Returns where the old files are."""
    return backups.restore(database.default_path(), backup)
