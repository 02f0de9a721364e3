"""Runs checks, each in a slot, with its log and its events. The gate and the merge queue use it."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import BaseFileLock, Timeout

from forkyard.forks.create.scratch import Scratch, tracked_tree
from forkyard.forks.create.setup import CommandFailedError, require_success
from forkyard.forks.isolation.running import run_isolated
from forkyard.forks.providers.interface import Progress
from forkyard.forks.workspace import Workspace
from forkyard.hosts.access import Referee
from forkyard.hosts.logged_command import CommandResult
from forkyard.ledger.events import Event
from forkyard.runs.checks.hooks import command_of
from forkyard.runs.checks.reports import clear_reports, collect_reports
from forkyard.runs.events import CheckFinished, CheckStarted, RunWarned
from forkyard.runs.records import Run, run_folder
from forkyard.settings.schema import Check
from forkyard.system import folders, locks
from forkyard.system.text import listing, slug
from forkyard.system.threads import blocking


@dataclass(frozen=True)
class Failure:
    what: str  # The set-up, or a check by its name.
    detail: str
    altered: tuple[str, ...] = ()  # Tracked files that the checks rewrote.


@dataclass(frozen=True)
class CheckRunner:
    run: Run  # Its folder gets the logs.
    slots: int
    record: Callable[[Event], object]  # It may block.
    referee: Referee
    on_base: bool = False
    on_merge: bool = False

    async def check(
        self, check: Check, workspace: Workspace, tree: str | None
    ) -> tuple[CommandResult, Path]:
        """Returns its result and its log."""
        name = (
            f"check-{self.run.attempt}-{slug(check.name, fallback='x')}-{secrets.token_hex(3)}.log"
        )
        log = run_folder(self.run.id) / name
        # A merge's log is that of other runs too.
        stored = f"../{self.run.id}/{name}" if self.on_merge else name
        both = {
            "name": check.name,
            "log": stored,
            "on_base": self.on_base,
            "on_merge": self.on_merge,
        }
        about = {
            "cmd": check.cmd,
            "required": check.required,
            "tree": tree,
            "coverage": check.coverage,
            "attempt": self.run.attempt,
        }
        await blocking(clear_reports, check, workspace)
        async with check_slot(self.slots):
            await blocking(self.record, CheckStarted.model_validate(both | about))
            async with command_of(check, self.run, workspace, tree) as (host, command):
                host = host.with_referee(self.referee)
                result = await run_isolated(
                    workspace, host, command, tree=tree, log=log, timeout=check.timeout
                )
        passed = result.exit_code == 0
        failed, problems = await blocking(collect_reports, check, workspace, log, passed=passed)
        # A check that fails may well stop before it writes its report.
        for problem in problems if passed and not (self.on_base or self.on_merge) else ():
            await blocking(self.record, RunWarned(text=problem))
        ended = {"exit_code": result.exit_code, "seconds": result.seconds, "failed_tests": failed}
        await blocking(self.record, CheckFinished.model_validate(both | ended))
        return result, log

    async def check_commit(
        self, checks: Sequence[Check], scratch: Scratch, commit: str, progress: Progress
    ) -> Failure | None:
        """Run checks in a clean fork that is set up for `commit`, up to the first that fails."""
        what, log = "The set-up", run_folder(self.run.id) / "merge-setup.log"
        try:
            workspace = await scratch.at(commit, log, self.referee, progress)
            tree = None if self.on_base else await blocking(workspace.source.tree_of, commit)
            before = await blocking(tracked_tree, workspace)
            for check in checks:
                what = f'The check "{check.name}"'
                await blocking(progress, f'Running the check "{check.name}"')
                require_success(what, *await self.check(check, workspace, tree))
        except CommandFailedError as error:
            return Failure(what, str(error))
        after = await blocking(tracked_tree, workspace)
        if altered := await blocking(workspace.git.changed_paths, before, after):
            detail = f"The checks changed {listing(altered)}, so they ran on other files."
            return Failure("A check", detail, tuple(altered))
        return None


@asynccontextmanager
async def check_slot(slots: int, *, gives_way: bool = False) -> AsyncIterator[None]:
    """One of the file locks that all workers share, so that a dead worker frees its slot.

    With `gives_way`, it takes one only while no other check waits.
    """
    waiting = locks.QuickLock(folders.data("locks") / "check-slot-wanted.lock")
    while True:
        is_its_turn = not gives_way or waiting.try_acquire()
        waiting.release()
        if is_its_turn and (lock := _free_slot(slots)):
            break
        try:
            if not gives_way:
                waiting.try_acquire(shared=True)
            await asyncio.sleep(0.2)
        finally:
            waiting.release()
    try:
        yield
    finally:
        lock.release()


def _free_slot(slots: int) -> BaseFileLock | None:
    for number in range(slots):
        with suppress(Timeout):
            (lock := locks.named_lock(f"check-slot-{number}")).acquire(blocking=False)
            return lock
    return None
