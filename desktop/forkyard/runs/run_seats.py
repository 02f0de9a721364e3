"""The two seats of a run."""

from sqlalchemy import Connection

from forkyard.ledger.store import Ledger, Transaction
from forkyard.runs.plan import Plan
from forkyard.runs.records import Run, run_project
from forkyard.runs.status import ME
from forkyard.seats.host_requests import HostRequests
from forkyard.seats.records import open_seat, seat_id


def author_seat(db: Connection, run: Run) -> str:
    return seat_id(run_project(db, run), f"{run.id}/author")


def reviewer_seat(db: Connection, run: Run) -> str:
    return seat_id(run_project(db, run), f"{run.id}/reviewer")


def open_seats(tx: Transaction, run: Run, plan: Plan, task: str) -> None:
    project = run_project(tx.db, run)
    if plan.author != ME:
        open_seat(
            tx,
            project,
            f"{run.id}/author",
            role="author",
            backend=plan.author,
            agent=run.name,
            run_id=run.id,
            model=plan.model,
            effort=plan.effort,
            task=task,
        )
    if plan.reviewer and plan.reviewer != ME:
        open_seat(
            tx,
            project,
            f"{run.id}/reviewer",
            role="reviewer",
            backend=plan.reviewer,
            agent=f"{run.name}-review",
            run_id=run.id,
            model=plan.reviewer_model,
        )


def referee_for(ledger: Ledger, run: Run) -> HostRequests:
    """For a run's set-up and checks, which ask in its author's name."""
    with ledger.read() as db:
        project = run_project(db, run)
        seat = None if run.author == ME else author_seat(db, run)
    return HostRequests(ledger, project.id, run.name, run.id, seat)
