"""The deletion of a run. Its events and its usage stay in the ledger."""

from typing import ClassVar

from sqlalchemy import Connection, delete, select

from forkyard.goals.tables import goals, tasks
from forkyard.ledger.envelope import Envelope
from forkyard.runs.events import RunEvent
from forkyard.runs.tables import run_plans, run_search, runs
from forkyard.search.tables import forget_run
from forkyard.seats.tables import prompts, seats


class RunDeleted(RunEvent):
    kind: ClassVar[str] = "run.deleted"

    def project(self, db: Connection, envelope: Envelope) -> None:
        row = db.execute(select(runs).where(runs.c.id == envelope.subject)).one()
        forget_run(db, row.id)
        own_seats = select(seats.c.id).where(seats.c.run_id == row.id)
        db.execute(delete(prompts).where(prompts.c.seat.in_(own_seats)))
        db.execute(delete(run_search).where(run_search.c.rowid == -row.position))
        for key in (seats.c.run_id, run_plans.c.id, runs.c.id):
            db.execute(delete(key.table).where(key == row.id))
        if row.goal_id and not db.scalar(select(runs.c.id).where(runs.c.goal_id == row.goal_id)):
            for key in (tasks.c.goal_id, goals.c.id):
                db.execute(delete(key.table).where(key == row.goal_id))
