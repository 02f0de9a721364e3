"""Checks a stack on its top, and on a failure finds the first run that breaks it."""

from dataclasses import dataclass
from functools import partial

from forkyard.forks.create.scratch import Scratch
from forkyard.ledger.events import Event
from forkyard.ledger.store import Ledger
from forkyard.merging.stack import Stack
from forkyard.runs.checks.consent import require_consent
from forkyard.runs.checks.runner import CheckRunner, Failure
from forkyard.runs.events import RunWarned
from forkyard.runs.events.merges import MergeProgressed
from forkyard.runs.run_seats import referee_for
from forkyard.runs.status import MergeState
from forkyard.system.text import plural
from forkyard.system.threads import blocking


@dataclass(frozen=True)
class Judgement:
    good: int  # How many runs, from the bottom, pass together.
    failure: Failure | None = None  # What failed with the next one on top.
    is_the_targets: bool = False  # It fails with no run at all.


@dataclass(frozen=True)
class StackChecker:
    ledger: Ledger
    stack: Stack
    scratch: Scratch
    slots: int

    async def judge(self) -> Judgement:
        for each in (layer.candidate for layer in self.stack.layers):
            await require_consent(self.ledger, each.run, each.plan, each.plan.checks)
        good, bad = 0, len(self.stack.layers)
        if not (failure := await self._failure_at(bad)):
            return Judgement(bad)
        while bad - good > 1:
            middle = (good + bad) // 2
            if found := await self._failure_at(middle):
                bad, failure = middle, found
            else:
                good = middle
        if not await self._fails_again(bad, failure):
            return Judgement(bad)
        # Files that the checks rewrite on the target too are for the run's gate to take in.
        found = None if good or failure.altered else await self._failure_at(0)
        if found and not found.altered and await self._fails_again(0, found):
            return Judgement(0, found, is_the_targets=True)
        return Judgement(good, failure)

    async def _fails_again(self, height: int, failure: Failure) -> bool:
        if await self._failure_at(height):
            return True
        text = f"{failure.what} is flaky: it failed in the merge queue, and passed on a repeat."
        await blocking(self._record, self._included(height), RunWarned(text=text))
        return False

    async def _failure_at(self, height: int) -> Failure | None:
        top = self.stack.layers[max(height - 1, 0)]
        run, record = top.candidate.run, partial(self._record, self._included(height))
        referee = referee_for(self.ledger, run)
        runner = CheckRunner(run, self.slots, record, referee, on_base=not height, on_merge=True)
        where = f"{self.stack.target} with {plural(height, 'run')}" if height else self.stack.target
        return await runner.check_commit(
            top.candidate.checks,
            self.scratch,
            self.stack.top(height),
            lambda step: self._tell(f"{step} on {where}"),
        )

    def _included(self, height: int) -> list[str]:
        return [layer.candidate.run.id for layer in self.stack.layers[: max(height, 1)]]

    def _record(self, run_ids: list[str], event: Event) -> None:
        with self.ledger.write() as tx:
            for run_id in run_ids:
                tx.append(event, run_id)

    def _tell(self, step: str) -> None:
        stacked = self._included(len(self.stack.layers))
        self._record(stacked, MergeProgressed(state=MergeState.CHECKING, step=step))
