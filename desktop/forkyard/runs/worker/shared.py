"""One process for all of a project's runs that had to wait, or that a goal started."""

import asyncio
import logging
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from forkyard.ledger.store import Ledger
from forkyard.runs.events import RunEnded
from forkyard.runs.goals.advancing import advance
from forkyard.runs.goals.progress import agreed_goals, progress_of
from forkyard.runs.queue.dispatch import (
    claim,
    current_schedule,
    dispatch,
    shared_worker_name,
    unattended,
)
from forkyard.runs.records import get_run, runs_with_status
from forkyard.runs.status import Reason, RunStatus
from forkyard.runs.worker.process import drive_to_outcome, mind, stopping_on_signals, tidy_up
from forkyard.system import locks
from forkyard.system.awake import Wakefulness
from forkyard.system.drivers import be_driver
from forkyard.system.errors import ForkyardError, explain
from forkyard.system.threads import blocking

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.3
_IDLE_SECONDS = 1.0
_MOST_THREADS = 1024  # A run's slow git must not hold up another's cancel.


def serve_project(ledger: Ledger, project_id: str) -> None:
    worker = SharedWorker(ledger, project_id)
    be_driver(shared_worker_name(project_id), worker.has_work, lambda: asyncio.run(worker.serve()))


class SharedWorker:
    def __init__(self, ledger: Ledger, project_id: str) -> None:
        self._ledger, self._project_id = ledger, project_id
        self._driving: set[asyncio.Task[None]] = set()
        self._has_goal = self._was_stopped = False
        self._advanced_at = -1

    def has_work(self) -> bool:
        with self._ledger.read() as db:
            goals = agreed_goals(db, self._project_id)
            is_due = any(progress_of(db, goal).has_next_step for goal in goals)
        return not self._was_stopped and (is_due or bool(self._startable()))

    async def serve(self) -> None:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_MOST_THREADS))
        stop, busy_at = asyncio.Event(), time.monotonic()
        with stopping_on_signals(stop), closing(Wakefulness()) as awake:
            minding = asyncio.create_task(mind(self._ledger, stop))
            while not stop.is_set() and time.monotonic() - busy_at < _IDLE_SECONDS:
                for run_id in await blocking(self._take_work):
                    self._driving.add(task := asyncio.create_task(self._drive(run_id, stop)))
                    task.add_done_callback(self._driving.discard)
                awake.keep(self._has_goal)
                await asyncio.sleep(_POLL_SECONDS)
                if self._driving or self._has_goal or await blocking(self._has_waiting_runs):
                    busy_at = time.monotonic()
            minding.cancel()
            await asyncio.gather(*self._driving)
        self._was_stopped = stop.is_set()
        await blocking(tidy_up, self._ledger)

    def _take_work(self) -> list[str]:
        try:
            if (seq := self._ledger.last_seq()) != self._advanced_at:
                self._has_goal = advance(self._ledger, self._project_id)
                self._advanced_at = seq
            return claim(self._ledger, self._startable())
        except (ForkyardError, OSError) as error:
            log.warning("No further run of %s was started: %s", self._project_id, error)
            return []

    def _startable(self) -> list[str]:
        with self._ledger.read() as db:
            found = unattended(db, current_schedule(self._ledger, db))
        return [run.id for run in found if run.project_id == self._project_id]

    def _has_waiting_runs(self) -> bool:
        """Nothing else may be running when their wait ends."""
        with self._ledger.read() as db:
            waiting = runs_with_status(db, [RunStatus.WAITING])
        return any(run.project_id == self._project_id for run in waiting)

    async def _drive(self, run_id: str, stop: asyncio.Event) -> None:
        try:
            await drive_to_outcome(self._ledger, run_id, stop, stays=False)
        except Exception as error:
            log.exception("The run %s failed outside its pipeline.", run_id)
            # While this process lives, nobody else would notice that the run has no worker.
            while not (await blocking(self._give_up, run_id, error) or stop.is_set()):
                await asyncio.sleep(1)

    def _give_up(self, run_id: str, error: Exception) -> bool:
        ended = RunEnded(status=RunStatus.UNFINISHED, reason=Reason.ERROR, detail=explain(error))
        try:
            with self._ledger.write(durable=True) as tx:
                if get_run(tx.db, run_id).worker == locks.process_name():
                    tx.append(ended, run_id)
            dispatch(self._ledger)
        except (ForkyardError, OSError):
            return False
        return True
