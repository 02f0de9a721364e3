"""All that the run view shows of one run, read in one go."""

from dataclasses import dataclass

from sqlalchemy import Connection

from forkyard.forks.records import Fork, list_forks
from forkyard.runs.history import History, history_of
from forkyard.runs.records import Run, get_run
from forkyard.settings.schema import Settings
from forkyard.usage.amounts import Cost
from forkyard.usage.totals import run_cost


@dataclass(frozen=True)
class Snapshot:
    run: Run
    history: History
    fork: Fork | None
    cost: Cost


def read_snapshot(db: Connection, run_id: str, settings: Settings) -> Snapshot:
    run = get_run(db, run_id)
    fork = next(iter(list_forks(db, ids=[run.fork_id])), None) if run.fork_id else None
    return Snapshot(run, history_of(db, run.id), fork, run_cost(db, run.id, settings))
