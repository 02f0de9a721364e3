"""A worker's life: it takes its job's lock, does the job, and watches over the supervisor."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import suppress

import psutil
from filelock import Timeout

from forkyard.alerts.sending import send_waiting
from forkyard.following.worker import follow
from forkyard.forks import dev_server
from forkyard.forks.create.scratch import discard_abandoned
from forkyard.forks.create.spares import keep_spares
from forkyard.forks.records import get_fork
from forkyard.lead.actions import serve_lead
from forkyard.ledger.events import Record
from forkyard.ledger.store import Ledger
from forkyard.merging.driver import drive_queue
from forkyard.schedules.firing import work_on_schedule
from forkyard.search import indexing
from forkyard.seats.host_requests import HostRequests
from forkyard.system import locks, supervision
from forkyard.system.errors import ForkyardError, explain
from forkyard.system.processes import end_trees
from forkyard.worker.goal import work_on_goal
from forkyard.worker.process import tidy_up, work_on

KINDS = (
    *("run", "goal", "merge", "follow", "lead", "spares", "scratch", "dev"),
    *("alerts", "schedule", "search"),
)


def work(kind: str, key: str, note: str) -> None:
    """`note` is put on each run that the worker takes."""
    lock = locks.named_lock(supervision.worker_lock(kind, key))
    try:
        lock.acquire(timeout=1)
    except Timeout:
        return
    try:
        ledger = Ledger()
        lent = [key] if kind in ("run", "goal", "lead") and not note else []
        threading.Thread(target=_watch, args=(ledger, lent), daemon=True).start()
        match kind:
            case "run":
                work_on(ledger, key, note)
            case "goal":
                work_on_goal(ledger, key, note)
            case "merge":
                drive_queue(ledger, key)
            case "follow":
                follow(ledger, key)
            case "lead":
                serve_lead(ledger, key)
            case "spares":
                keep_spares(ledger, key)
            case "scratch":
                discard_abandoned(ledger, key)
            case "schedule":
                work_on_schedule(ledger, key, note)
            case "alerts":
                send_waiting(ledger, key)
            case "search":
                indexing.catch_up(ledger)
            case "dev":
                with ledger.read() as db:
                    fork = get_fork(db, key)
                referee = HostRequests(ledger, fork.project_id, f"{fork.id}-dev", None, None)
                dev_server.keep(ledger, fork, referee, lock.release)
    except Exception as error:
        with suppress(ForkyardError):
            supervision.send({"failed": [kind, key], "why": explain(error)})
        raise
    lock.release()
    if kind in ("run", "goal") and not ledger.was_deleted():
        tidy_up(ledger)


def build_models() -> Iterator[object]:
    """In a loaded parent. Otherwise each worker builds the events' models as it needs them."""
    models = [Record]
    for model in models:
        yield model.model_rebuild()
        models += model.__subclasses__()


def _watch(ledger: Ledger, subjects: list[str]) -> None:
    while not ledger.was_deleted():
        with suppress(ForkyardError, OSError):
            supervision.check_on(subjects)
        time.sleep(supervision.WATCH_SECONDS)
    # No window or command could show or cancel the work.
    end_trees(psutil.Process().children())
    signal.raise_signal(signal.SIGTERM)
