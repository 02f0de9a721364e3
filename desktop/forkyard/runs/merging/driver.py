"""Drives a project's merge queue, one batch at a time: stack, check, land."""

import asyncio
import logging
from collections.abc import Callable, Collection

from filelock import Timeout

from forkyard.forks.create.scratch import Scratch
from forkyard.forks.merge.fast_forward import MergeRefusedError
from forkyard.forks.providers.interface import Progress, no_progress
from forkyard.ledger.store import Ledger
from forkyard.projects.registry import Project
from forkyard.projects.settings import project_settings
from forkyard.runs.merging.batching import left_for, next_stack
from forkyard.runs.merging.checking import Judgement, StackChecker
from forkyard.runs.merging.entries import QueueEntry, queue_entries
from forkyard.runs.merging.events import MergeLeft, MergeProgressed
from forkyard.runs.merging.fixing import give_back, take_back_fixed
from forkyard.runs.merging.landing import land, merge_lock, settle_landing
from forkyard.runs.merging.stack import Candidate, Stack
from forkyard.runs.queue.recovery import keep_up
from forkyard.runs.records import runs_with_status
from forkyard.runs.status import MergeState, RunStatus
from forkyard.system import locks
from forkyard.system.errors import ForkyardError
from forkyard.system.threads import blocking

log = logging.getLogger(__name__)

QUEUEING = "merge-queueing"  # The lock of a command that is putting several runs in.
_POLL_SECONDS = 0.2
_MOST_MOVES = 3  # Of a target during its checks, before its runs are given back.


def drive_for(
    ledger: Ledger, project: Project, run_ids: Collection[str], progress: Progress
) -> None:
    """Until these runs have left the queue. `progress` may raise, to stop."""
    asyncio.run(Driver(ledger, project).drive(lambda entry: entry.run_id in run_ids, progress))


def drive_unattended(ledger: Ledger, project: Project) -> None:
    """Until no entry is left that no process waits for."""

    def has_goal() -> bool:
        """Its next task will want the same fork."""
        with ledger.read() as db:
            active = runs_with_status(db, [RunStatus.RUNNING])
        return any(run.goal_id and run.project_id == project.id for run in active)

    driver = Driver(ledger, project)
    asyncio.run(driver.drive(lambda e: not locks.is_alive(e.request.caller), no_progress, has_goal))


class Driver:
    def __init__(self, ledger: Ledger, project: Project) -> None:
        self._ledger, self._project = ledger, project
        self._scratch: Scratch | None = None
        self._scratch_key: object = None
        self._stacked: list[Candidate] = []
        self._moves = 0

    async def drive(
        self,
        is_mine: Callable[[QueueEntry], bool],
        progress: Progress,
        lingers: Callable[[], bool] = bool,
    ) -> None:
        try:
            while (has_work := any(map(is_mine, self._entries()))) or lingers():
                if has_work and await self._watched(
                    asyncio.create_task(self._step()), is_mine, progress
                ):
                    continue
                if self._scratch:
                    await blocking(self._scratch.pause)
                await asyncio.sleep(_POLL_SECONDS)
                if has_work:
                    await blocking(keep_up, self._ledger)
        finally:
            if self._scratch:
                await blocking(self._scratch.put_away)

    async def _watched(
        self, step: asyncio.Task[bool], is_mine: Callable[[QueueEntry], bool], progress: Progress
    ) -> bool:
        """Tell how a step goes, and drop its checks if a run is taken out of their stack."""
        try:
            while True:
                entries = self._entries()
                steps = (entry.step for entry in entries if is_mine(entry) and entry.step)
                progress(next(steps, "Waiting in the merge queue"))
                if {each.run.id for each in self._stacked} - {entry.run_id for entry in entries}:
                    return True
                if (await asyncio.wait([step], timeout=_POLL_SECONDS))[0]:
                    return step.result()
        finally:
            step.cancel()
            await asyncio.gather(step, return_exceptions=True)

    async def _step(self) -> bool:
        """False if there was nothing to do just now."""
        try:
            held = merge_lock(self._project.id).acquire(blocking=False)
        except Timeout:
            return False
        with held:
            if locks.is_held(QUEUEING):
                return False
            try:
                await blocking(settle_landing, self._ledger, self._project)
                await blocking(take_back_fixed, self._ledger, self._project.id)
                if stack := await blocking(next_stack, self._ledger, self._project):
                    await self._check_and_land(stack)
                return bool(stack)
            except Exception as error:
                await blocking(self._give_up, error)
                return False

    async def _check_and_land(self, stack: Stack) -> None:
        candidates = [layer.candidate for layer in stack.layers]
        try:
            await blocking(stack.fast_forward(len(candidates)).check)
            judged = (
                await self._judge(stack) if stack.needs_checks() else Judgement(len(candidates))
            )
            if judged.good and not await blocking(
                land, self._ledger, self._project, stack, judged.good
            ):
                return
            self._moves = 0
            await blocking(self._blame, stack, judged)
        except (ForkyardError, OSError) as error:
            await blocking(self._refuse, candidates, error)
        finally:
            await blocking(self._back_to_waiting)

    async def _judge(self, stack: Stack) -> Judgement:
        first = stack.layers[0].candidate
        if self._scratch and self._scratch_key != first.batch_key:
            await blocking(self._scratch.close)
            self._scratch = None
        if not self._scratch:
            self._scratch = Scratch(self._ledger, self._project, first.plan.fork, first.fork)
            self._scratch_key = first.batch_key
        slots = project_settings(self._project).max_parallel_checks
        self._stacked = [layer.candidate for layer in stack.layers]
        try:
            return await StackChecker(self._ledger, stack, self._scratch, slots).judge()
        finally:
            self._stacked = []

    def _blame(self, stack: Stack, judged: Judgement) -> None:
        if not (failure := judged.failure):
            return
        if judged.is_the_targets:
            detail = f"Nothing was merged: {stack.target} fails by itself, with no run on top."
            for layer in stack.layers:
                left = MergeLeft(why="target_fails", detail=f"{detail}\n{failure.detail}")
                give_back(self._ledger, layer.candidate, left)
        else:
            detail = f"Nothing was merged: the change does not pass on top of {stack.target}."
            detail += f"\n{failure.detail}"
            left = MergeLeft(why="checks_failed", detail=detail, files=failure.altered)
            give_back(self._ledger, stack.layers[judged.good].candidate, left)

    def _refuse(self, candidates: list[Candidate], error: Exception) -> None:
        if isinstance(error, MergeRefusedError) and error.reason == "moved":
            self._moves += 1
            if self._moves < _MOST_MOVES:
                return
        self._moves, left = 0, left_for(error)
        in_the_way = [each for each in candidates if each.paths.intersection(left.files)]
        for candidate in in_the_way or candidates:
            give_back(self._ledger, candidate, left)

    def _back_to_waiting(self) -> None:
        with self._ledger.write() as tx:
            for entry in queue_entries(tx.db, self._project.id):
                if entry.state == MergeState.CHECKING:
                    tx.append(MergeProgressed(state=MergeState.WAITING), entry.run_id)

    def _give_up(self, error: Exception) -> None:
        """Or the queue would meet the same fault for ever."""
        if not isinstance(error, ForkyardError | OSError):
            log.error("The merge queue failed.", exc_info=error)
        with self._ledger.write(durable=True) as tx:
            for entry in queue_entries(tx.db, self._project.id):
                tx.append(left_for(error), entry.run_id)

    def _entries(self) -> list[QueueEntry]:
        with self._ledger.read() as db:
            return queue_entries(db, self._project.id)
