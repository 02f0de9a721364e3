"""Checks a stack on its top, and on a failure finds the first run that breaks it."""

from dataclasses import dataclass
from functools import partial

from forkyard.forks.create.scratch import Scratch
from forkyard.forks.create.setup import CommandFailedError, require_success
from forkyard.ledger.events import Event
from forkyard.ledger.store import Ledger
from forkyard.runs.checks import CheckRunner
from forkyard.runs.merging.events import MergeProgressed
from forkyard.runs.merging.stack import Stack
from forkyard.runs.records import run_folder
from forkyard.runs.run_seats import referee_for
from forkyard.runs.status import MergeState
from forkyard.system.text import plural
from forkyard.system.threads import blocking


@dataclass(frozen=True)
class Judgement:
    good: int  # How many runs, from the bottom, pass together.
    failure: str | None = None  # What failed with the next one on top.
    is_the_targets: bool = False  # It fails with no run at all.


@dataclass(frozen=True)
class StackChecker:
    ledger: Ledger
    stack: Stack
    scratch: Scratch
    slots: int

    async def judge(self) -> Judgement:
        good, bad = 0, len(self.stack.layers)
        if not (failure := await self._failure_at(bad)):
            return Judgement(bad)
        while bad - good > 1:
            middle = (good + bad) // 2
            if found := await self._failure_at(middle):
                bad, failure = middle, found
            else:
                good = middle
        if not good and (found := await self._failure_at(0)):
            return Judgement(0, found, is_the_targets=True)
        return Judgement(good, failure)

    async def _failure_at(self, height: int) -> str | None:
        layers = self.stack.layers
        top = layers[max(height - 1, 0)]
        run, commit = top.candidate.run, self.stack.top(height)
        included = [layer.candidate.run.id for layer in layers[: max(height, 1)]]
        record = partial(self._record, included)
        referee = referee_for(self.ledger, run)
        runner = CheckRunner(run, self.slots, record, referee, on_base=not height, on_merge=True)
        where = f"{self.stack.target} with {plural(height, 'run')}" if height else self.stack.target
        try:
            setup_log = run_folder(run.id) / "merge-setup.log"
            workspace = await self.scratch.at(commit, setup_log, referee, self._tell)
            for check in top.candidate.checks:
                await blocking(self._tell, f'Running the check "{check.name}" on {where}')
                result, log = await runner.check(check, workspace, top.tree if height else None)
                require_success(f'The check "{check.name}"', result, log)
        except CommandFailedError as error:
            return str(error)
        return None

    def _record(self, run_ids: list[str], event: Event) -> None:
        with self.ledger.write() as tx:
            for run_id in run_ids:
                tx.append(event, run_id)

    def _tell(self, step: str) -> None:
        stacked = [layer.candidate.run.id for layer in self.stack.layers]
        self._record(stacked, MergeProgressed(state=MergeState.CHECKING, step=step))
