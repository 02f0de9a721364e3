"""A goal's worker: one process takes the goal's steps and drives all its runs."""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from forkyard.goals.advancing import advance
from forkyard.ledger.store import Ledger
from forkyard.runs.events import RunEnded
from forkyard.runs.queue.recovery import recover
from forkyard.runs.records import get_run, runs_where
from forkyard.runs.status import Reason, RunStatus
from forkyard.runs.tables import runs
from forkyard.system import locks, sockets
from forkyard.system.awake import Wakefulness
from forkyard.system.errors import ForkyardError, explain
from forkyard.system.threads import blocking
from forkyard.worker.dispatch import claim, current_schedule
from forkyard.worker.process import drive_to_outcome, stopping_on_signals

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.3
_MOST_THREADS = 1024  # A run's slow git must not hold up another's cancel.


def work_on_goal(ledger: Ledger, goal_id: str, note: str = "") -> None:
    """Work until the goal is done or needs the user. `note` is put on each run."""
    asyncio.run(_GoalWorker(ledger, goal_id, note).serve())


class _GoalWorker:
    def __init__(self, ledger: Ledger, goal_id: str, note: str) -> None:
        self._ledger, self._goal_id, self._note = ledger, goal_id, note
        self._driving: set[asyncio.Task[None]] = set()
        self._is_running = False
        self._advanced_at = -1

    async def serve(self) -> None:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_MOST_THREADS))
        stop = asyncio.Event()
        with stopping_on_signals(stop), closing(Wakefulness()) as awake:
            while not stop.is_set():
                for run_id in await blocking(self._take_work):
                    self._driving.add(task := asyncio.create_task(self._drive(run_id, stop)))
                    task.add_done_callback(self._driving.discard)
                if not (self._driving or self._is_running):
                    break
                awake.keep(self._is_running)
                await asyncio.sleep(_POLL_SECONDS)
            await asyncio.gather(*self._driving)

    def _take_work(self) -> list[str]:
        if sockets.is_replaced():  # The new program's worker goes on, once these runs are left.
            self._is_running = False
            return []
        ledger, own = self._ledger, runs.c.goal_id == self._goal_id
        try:
            with ledger.read() as db:
                is_anothers = runs.c.worker != locks.process_name()
                others = runs_where(db, own, runs.c.status == RunStatus.RUNNING, is_anothers)
            for run in others:
                recover(ledger, run)
            if (seq := ledger.last_seq()) != self._advanced_at:
                self._is_running = advance(ledger, self._goal_id)
                self._advanced_at = seq
            with ledger.read() as db:
                start = current_schedule(ledger, db).start
                due = runs_where(db, own, runs.c.id.in_(start)) if start else []
            return claim(ledger, [run.id for run in due], self._note)
        except (ForkyardError, OSError) as error:
            if not self._driving:
                raise  # The supervisor shows it, and tries again.
            log.warning("No further run of %s was started: %s", self._goal_id, error)
            return []

    async def _drive(self, run_id: str, stop: asyncio.Event) -> None:
        try:
            await drive_to_outcome(self._ledger, run_id, stop)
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
        except (ForkyardError, OSError):
            return False
        return True
