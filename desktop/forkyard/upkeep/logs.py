"""Keeps the logs of finished work within a size, on a machine where nobody prunes."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from sqlalchemy import ColumnElement, Connection, func, select

from forkyard.ledger.schema import events
from forkyard.ledger.store import Ledger
from forkyard.runs.status import ACTIVE, RunStatus
from forkyard.runs.tables import runs
from forkyard.seats.events import AgentSaid, CallFinished, Occupied
from forkyard.seats.tables import seats
from forkyard.system import folders

FINISHED_LIMIT = 1_000_000_000
_BLOCK = 4096  # The least that a file takes on a disk.
_PLACES = ("logs/*/**/*.log", "runs/*/*.log")
_IS_PUT_AWAY = runs.c.archived | (runs.c.status == RunStatus.MERGED)
_IS_UNFINISHED = runs.c.status.in_(ACTIVE) | ~_IS_PUT_AWAY


def trim_logs(ledger: Ledger) -> None:
    """The oldest go first. A run keeps all of its logs until it is merged or archived."""
    if sum(size for _, size, _ in _all_logs()) <= FINISHED_LIMIT:
        return
    newest_first, room = sorted(_all_logs(), reverse=True), FINISHED_LIMIT
    with ledger.read() as db:
        unfinished = set(db.scalars(select(runs.c.id).where(_IS_UNFINISHED)))
        needed = agents_logs(db, _IS_UNFINISHED)
    for _, size, log in newest_first:
        if log not in needed and log.parent.name not in unfinished and (room := room - size) < 0:
            delete_log(log)


def delete_log(log: Path) -> None:
    with suppress(OSError):  # On Windows it may be open, and its folder may hold more.
        log.unlink()
        if log.parent.parent.name == "seats":
            log.parent.rmdir()


def agents_logs(db: Connection, of_runs: ColumnElement[bool]) -> set[Path]:
    """The logs that these runs' conversations name. Never a backend's own transcripts."""
    own = select(seats.c.id).join(runs, runs.c.id == seats.c.run_id).where(of_runs)
    kinds = (AgentSaid.kind, CallFinished.kind, Occupied.kind)
    fields = (func.json_extract(events.c.payload, key) for key in ("$.log", "$.transcript_path"))
    named = select(func.coalesce(*fields)).distinct()
    paths = db.scalars(named.where(events.c.subject.in_(own), events.c.kind.in_(kinds)))
    logs = folders.data("logs")
    return {Path(path) for path in paths if path and Path(path).is_relative_to(logs)}


def _all_logs() -> Iterator[tuple[float, int, Path]]:
    for place in _PLACES:
        for log in folders.data().glob(place):
            with suppress(OSError):
                found = log.stat()
                yield found.st_mtime, max(found.st_size, _BLOCK), log
