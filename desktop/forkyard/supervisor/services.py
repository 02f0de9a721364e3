"""The standing jobs. Each service reads from the ledger which workers are wanted, or will be."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

from sqlalchemy import Connection, select

from forkyard.alerts import outbox
from forkyard.alerts.windows import open_windows
from forkyard.following.records import followed_runs
from forkyard.forks.records import list_forks
from forkyard.goals.progress import agreed_goals, progress_of
from forkyard.goals.rules import GoalStatus
from forkyard.lead.seat import lead_state, leads_with_work
from forkyard.ledger.store import Ledger
from forkyard.runs.status import ACTIVE, RunStatus
from forkyard.runs.tables import merge_queue, runs
from forkyard.schedules.actions import listed as list_schedules
from forkyard.schedules.events import subject_of
from forkyard.schedules.tables import schedules as schedule_table
from forkyard.search import indexing
from forkyard.system import locks
from forkyard.system.errors import BadInputError
from forkyard.system.supervision import STOPPING, worker_lock
from forkyard.worker.dispatch import current_schedule


@dataclass(frozen=True)
class Job:
    """Work that keeps the supervisor up. Once it is due, it needs the worker `kind` for `key`."""

    kind: str
    key: str
    subjects: tuple[str, ...]  # The worker gets the environment that was last lent for any of them.
    is_due: bool = True
    due_at: float | None = None  # Set if it only waits for a time. `serve --stop` leaves it.
    is_quiet: bool = False  # Its worker lives for days, and is no reason to look each second.


def queue(ledger: Ledger, db: Connection) -> Iterator[Job]:
    """A run is due when its turn has come, or its worker died. A goal's runs share a worker."""
    start, is_alive = current_schedule(ledger, db).start, cache(locks.is_alive)
    columns = select(runs.c.id, runs.c.goal_id, runs.c.status, runs.c.worker)
    for run_id, goal_id, status, worker in db.execute(columns.where(runs.c.status.in_(ACTIVE))):
        is_due = not is_alive(worker) if status == RunStatus.RUNNING else run_id in start
        if goal_id:
            yield Job("goal", goal_id, (goal_id, run_id), is_due)
        else:
            yield Job("run", run_id, (run_id,), is_due)


def goals(ledger: Ledger, db: Connection) -> Iterator[Job]:
    for goal in agreed_goals(db):
        if locks.is_held(worker_lock("goal", goal.id)):
            yield Job("goal", goal.id, (goal.id,), is_due=False)
        elif (progress := progress_of(db, goal)).status == GoalStatus.RUNNING or (
            progress.has_next_step
        ):
            own = filter(None, (progress.whole, *(task.run for task in progress.tasks)))
            yield Job("goal", goal.id, (goal.id, *(run.id for run in own)))


def merge_queues(ledger: Ledger, db: Connection) -> Iterator[Job]:
    for project_id, run_id in db.execute(select(merge_queue.c.project_id, merge_queue.c.run_id)):
        yield Job("merge", project_id, (run_id,))


def pull_requests(ledger: Ledger, db: Connection) -> Iterator[Job]:
    """One worker follows all of a project's."""
    for project_id, run_ids in followed_runs(db).items():
        is_due = not (locks.is_held(worker_lock("follow", project_id)) or locks.is_held(STOPPING))
        due_at = None if is_due else math.inf
        yield Job("follow", project_id, tuple(run_ids), is_due, due_at, is_quiet=True)


def leads(ledger: Ledger, db: Connection) -> Iterator[Job]:
    for seat in leads_with_work(db):
        if (state := lead_state(db, seat)) in ("starting", "working"):
            subjects = (seat.id, seat.goal_id) if seat.goal_id else (seat.id,)
            yield Job("lead", seat.id, subjects, is_due=state == "starting")


def scratch_forks(ledger: Ledger, db: Connection) -> Iterator[Job]:
    """A probe may loop for ever, so its fork must not outlive a process that was killed."""
    for fork in list_forks(db, statuses=["active"], scratch=True):
        if fork.is_on_disk and not fork.is_waiting:
            yield Job("scratch", fork.project_id, (fork.id,), not locks.is_alive(fork.owner))


def schedules(ledger: Ledger, db: Connection) -> Iterator[Job]:
    """One that is not paused keeps the supervisor up, also while the settings are invalid."""
    try:
        found = list_schedules(ledger)
    except BadInputError:
        names = db.scalars(select(schedule_table.c.name).filter_by(is_paused=False)).all()
        yield from (Job("schedule", name, (subject_of(name),), False, math.inf) for name in names)
        if names:
            raise
        return
    for each in found:
        subjects = (subject_of(each.name),)
        if each.to_archive or each.must_pause or each.is_due(ledger.clock()):
            yield Job("schedule", each.name, subjects)
        elif not each.is_paused:
            yield Job("schedule", each.name, subjects, False, each.next_at or math.inf)


def alerts(ledger: Ledger, db: Connection) -> Iterator[Job]:
    """An open window shows the desktop's alerts itself."""
    outbox.collect(ledger)
    with ledger.read() as fresh:
        times = outbox.due_times(fresh)
    for target, at in times.items():
        if at > ledger.clock():
            yield Job("alerts", target, (), is_due=False, due_at=at)
        else:
            yield Job("alerts", target, (), not (target == outbox.DESKTOP and open_windows()))


def search_index(ledger: Ledger, db: Connection) -> Iterator[Job]:
    if indexing.backlog(db) > indexing.BATCH:
        yield Job("search", "index", ())


SERVICES: dict[str, Callable[[Ledger, Connection], Iterator[Job]]] = {
    "The queue": queue,
    "Goals": goals,
    "The merge queue": merge_queues,
    "Pull requests": pull_requests,
    "The lead": leads,
    "Scratch forks": scratch_forks,
    "Schedules": schedules,
    "Alerts": alerts,
    "The search index": search_index,
}
