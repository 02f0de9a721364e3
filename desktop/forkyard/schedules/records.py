"""Reads a schedule from the settings and the ledger, and what is due for it."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from sqlalchemy import ColumnElement, Connection, select

from forkyard.ledger.envelope import USER
from forkyard.ledger.queries import read_events
from forkyard.runs.events import RunArchived, RunEnded, RunMerged, RunQueued
from forkyard.runs.records import Run, runs_where
from forkyard.runs.tables import runs
from forkyard.schedules.rules import HOLDING, Result, has_failed_too_often, next_time, result_of
from forkyard.schedules.tables import firings, schedules
from forkyard.settings.schema import ScheduleSettings
from forkyard.system import folders
from forkyard.system.files import write_atomically
from forkyard.usage.days import zone_named

POLL_SECONDS = 60
SHOWN_FIRINGS = 10


@dataclass(frozen=True)
class Firing:
    seq: int
    at: float
    run: Run | None
    problem: str | None  # Why no run started.
    issue: int | None
    labelling: str | None

    @property
    def result(self) -> Result:
        return Result.FAILED if self.problem else result_of(self.run)


@dataclass(frozen=True)
class Poll:
    """The last look at the forge. It is a file, as an event a minute would swamp the ledger."""

    at: float = 0
    problem: str | None = None
    failures: int = 0  # In a row.
    faults: int = 0  # The forge's own, since the last look that worked.
    settled: dict[str, float] = field(default_factory=dict)  # Issues, as of their last change.

    @staticmethod
    def file_of(name: str) -> Path:
        return folders.data("schedules") / f"{name}.json"

    @staticmethod
    def read(name: str) -> "Poll":
        with suppress(OSError, ValueError, TypeError):
            return Poll(**json.loads(Poll.file_of(name).read_bytes()))
        return Poll()

    def write(self, name: str) -> None:
        write_atomically(self.file_of(name), json.dumps(asdict(self)).encode())


@dataclass(frozen=True)
class Schedule:
    name: str
    settings: ScheduleSettings
    zone: str
    added_at: float
    is_paused: bool
    problem: str | None  # Why it was paused, or cannot read its forge.
    firings: list[Firing]  # The last few, newest first.
    held_by: Run | None  # Its last run, if that is going or waits for the user.
    next_at: float | None  # None while it is paused or held.
    must_pause: bool
    to_archive: Run | None

    def is_due(self, now: float) -> bool:
        return self.next_at is not None and self.next_at <= now


def read_schedule(db: Connection, name: str, settings: ScheduleSettings, now: float) -> Schedule:
    """It must be in the ledger: see `actions.listed`."""
    row = db.execute(select(schedules).filter_by(name=name)).one()
    recent = firings_of(db, name, limit=SHOWN_FIRINGS)
    counted = [each.result for each in recent if each.seq > row.resumed_seq]
    must_pause = not row.is_paused and has_failed_too_often(counted)
    last = next((each.run for each in recent if each.run), None)
    held_by = to_archive = None
    problem: str | None = row.problem
    if settings.cron:
        problem = problem or (recent[0].problem if recent else None)
        held_by = last if result_of(last) in HOLDING else None
        to_archive = last if last and is_quiet(db, last) else None
        # A time that passed while its last run was not done with is left out.
        since = max(row.since, _done_at(db, last) if last else 0)
        next_at = next_time(settings.cron, zone_named(row.zone), since)
    else:
        poll = Poll.read(name)
        next_at, problem = (
            poll.at + POLL_SECONDS if poll.at <= now else now,
            problem or poll.problem,
        )
    return Schedule(
        *(name, settings, row.zone, row.added_at, row.is_paused, problem, recent, held_by),
        next_at=None if row.is_paused or must_pause or held_by else next_at,
        must_pause=must_pause,
        to_archive=to_archive,
    )


def firings_of(
    db: Connection, name: str, *conditions: ColumnElement[bool], limit: int | None = None
) -> list[Firing]:
    """Newest first."""
    query = select(firings).filter_by(name=name).where(*conditions).order_by(firings.c.seq.desc())
    rows = db.execute(query.limit(limit)).all()
    known = {run.id: run for run in runs_where(db, runs.c.id.in_([row.run_id for row in rows]))}
    return [
        Firing(row.seq, row.at, known.get(row.run_id), row.problem, row.issue, row.labelling)
        for row in rows
    ]


def is_quiet(db: Connection, run: Run) -> bool:
    """Whether it fired at a set time and changed nothing, and the user has not touched it."""
    timed = select(firings.c.seq).filter_by(run_id=run.id, issue=None)
    if result_of(run) != Result.UNCHANGED or not db.scalar(timed):
        return False
    touches = read_events(db, subjects=[run.id], kinds=[RunArchived.kind, RunQueued.kind])
    return not any(e.envelope.kind == RunArchived.kind or e.envelope.actor == USER for e in touches)


def _done_at(db: Connection, run: Run) -> float:
    was_waiting = result_of(run) == Result.DROPPED
    kinds = [RunEnded.kind, RunMerged.kind, *([RunArchived.kind] if was_waiting else [])]
    last = read_events(db, subjects=[run.id], kinds=kinds, newest_first=True, limit=1)
    return last[0].envelope.at if last else 0
