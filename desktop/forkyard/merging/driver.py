"""Drives a project's merge queue, one batch at a time: stack, check, land."""

import asyncio
import logging
import os
from itertools import takewhile

from filelock import Timeout

from forkyard.forks.create.scratch import Scratch
from forkyard.forks.merge.fast_forward import MergeRefusedError
from forkyard.ledger.store import Ledger
from forkyard.merging.batching import left_for, next_stack
from forkyard.merging.checking import Judgement, StackChecker
from forkyard.merging.fixing import give_back, take_back_fixed
from forkyard.merging.landing import land, merge_lock, settle_landing
from forkyard.merging.stack import Candidate, Stack
from forkyard.projects.registry import Project, get_project
from forkyard.projects.settings import project_settings
from forkyard.runs.events.merges import MergeLeft, MergeProgressed
from forkyard.runs.queue.merge_entries import QueueEntry, queue_entries
from forkyard.runs.records import runs_with_status
from forkyard.runs.status import MergeState, RunStatus
from forkyard.system import launcher, locks, sockets, supervision
from forkyard.system.environment import are_alike
from forkyard.system.errors import BadInputError, ForkyardError
from forkyard.system.threads import blocking

log = logging.getLogger(__name__)

QUEUEING = "merge-queueing"  # The lock of a command that is putting several runs in.
_POLL_SECONDS = 0.2
_UNDECIDED = (MergeState.WAITING, MergeState.CHECKING)
_MOST_MOVES = 3  # Of a target during its checks, before its runs are given back.


def drive_queue(ledger: Ledger, project_id: str) -> None:
    """Merge batch after batch, until the queue is empty or Forkyard is upgraded."""
    with ledger.read() as db:
        project = get_project(db, project_id)
    asyncio.run(_Driver(ledger, project).drive())


class _Driver:
    def __init__(self, ledger: Ledger, project: Project) -> None:
        self._ledger, self._project = ledger, project
        self._scratch: Scratch | None = None
        self._scratch_key: object = None
        self._stacked: list[Candidate] = []
        self._moves = 0

    async def drive(self) -> None:
        try:
            while not sockets.is_replaced() and ((entries := self._entries()) or self._has_goal()):
                if entries and await self._watched(asyncio.create_task(self._step())):
                    continue
                if self._scratch:
                    await blocking(self._scratch.pause)
                await asyncio.sleep(_POLL_SECONDS)
        finally:
            if self._scratch:
                await blocking(self._scratch.put_away)

    def _has_goal(self) -> bool:
        """A goal's next task will want the same fork."""
        with self._ledger.read() as db:
            active = runs_with_status(db, [RunStatus.RUNNING])
        return any(run.goal_id and run.project_id == self._project.id for run in active)

    async def _watched(self, step: asyncio.Task[bool]) -> bool:
        """Drop a step's checks if a run is taken out of their stack."""
        try:
            while not (await asyncio.wait([step], timeout=_POLL_SECONDS))[0]:
                stacked = {each.run.id for each in self._stacked}
                if stacked - {entry.run_id for entry in self._entries()}:
                    return True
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
                if await blocking(self._is_held_by_settings):
                    return False
                await blocking(take_back_fixed, self._ledger, self._project.id)
                among = await blocking(self._take_callers_environment)
                if stack := await blocking(next_stack, self._ledger, self._project, among):
                    await self._check_and_land(stack)
                return bool(stack) or not self._entries()
            except Exception as error:
                await blocking(self._give_up, error)
                return False

    def _take_callers_environment(self) -> list[str]:
        """Give this process the first entry's. Returns it, and those next that share it."""
        waiting = [entry.run_id for entry in self._entries() if entry.state != MergeState.FIXING]
        try:
            lent = supervision.environments_of(waiting)
        except (ForkyardError, OSError):  # The entries wait for a supervisor.
            return []
        if not (waiting and (first := lent.get(waiting[0]))):
            return []
        if not are_alike(wanted := launcher.detached(first), os.environ):
            os.environ.clear()
            os.environ.update(wanted)
            self._scratch_key = None
        return list(takewhile(lambda run_id: are_alike(first, lent.get(run_id, {})), waiting))

    def _is_held_by_settings(self) -> bool:
        """An editor may have saved half a line. The entries wait, and say why."""
        try:
            project_settings(self._project)
        except BadInputError as error:
            held = MergeProgressed(state=MergeState.WAITING, step=f"Held: {error}")
            with self._ledger.write() as tx:
                for entry in queue_entries(tx.db, self._project.id):
                    if entry.state in _UNDECIDED and entry.step != held.step:
                        tx.append(held, entry.run_id)
            return True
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

    def _is_temporary(self, error: Exception) -> bool:
        """After an upgrade, a file of this program may be missing, and the new one tries again."""
        is_bad_input = isinstance(error, BadInputError)
        return sockets.is_replaced() or (is_bad_input and self._is_held_by_settings())

    def _refuse(self, candidates: list[Candidate], error: Exception) -> None:
        if self._is_temporary(error):
            return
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
        """Take the runs out of the queue, which would otherwise meet the same fault for ever."""
        if self._is_temporary(error):
            return
        if not isinstance(error, ForkyardError | OSError):
            log.error("The merge queue failed.", exc_info=error)
        with self._ledger.write(durable=True) as tx:
            for entry in queue_entries(tx.db, self._project.id):
                tx.append(left_for(error), entry.run_id)

    def _entries(self) -> list[QueueEntry]:
        with self._ledger.read() as db:
            return queue_entries(db, self._project.id)
