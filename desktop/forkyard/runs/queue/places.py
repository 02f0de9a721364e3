"""The limit and the order of the queue of runs."""

from sqlalchemy import Connection

from forkyard.ledger.envelope import USER
from forkyard.ledger.store import Ledger
from forkyard.runs.events import (
    RunReordered,
)
from forkyard.runs.records import count_by_status, get_run, runs_with_status
from forkyard.runs.status import RunStatus
from forkyard.system.errors import BadInputError, ForkyardError

QUEUE_LIMIT = 1000


def room_in_queue(db: Connection) -> int:
    return QUEUE_LIMIT - count_by_status(db, [RunStatus.QUEUED])[RunStatus.QUEUED]


def check_room(db: Connection, more: int = 1) -> None:
    if more > room_in_queue(db):
        raise ForkyardError(
            f"The queue is at its limit of {QUEUE_LIMIT:,} runs. Cancel some first."
        )


def move_in_queue(ledger: Ledger, run_id: str, before: str | None) -> None:
    """Put a queued run ahead of another, or with None at the end."""
    with ledger.write() as tx:
        moved = get_run(tx.db, run_id)
        others = [run for run in runs_with_status(tx.db, [RunStatus.QUEUED]) if run.id != moved.id]
        ahead_of = get_run(tx.db, before) if before else None
        if moved.status != RunStatus.QUEUED or (ahead_of and ahead_of.status != RunStatus.QUEUED):
            raise BadInputError("Only queued runs have a place in the queue.")
        if not others or ahead_of == moved:
            return
        orders = [others[0].queue_order - 1, *(run.queue_order for run in others)]
        orders.append(orders[-1] + 1)
        place = others.index(ahead_of) if ahead_of else len(others)
        middle = (orders[place] + orders[place + 1]) / 2
        tx.append(RunReordered(queue_order=middle), moved.id, actor=USER)
