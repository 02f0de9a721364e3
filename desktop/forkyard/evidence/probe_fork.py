"""The scratch fork in which probes run: in the sandbox wherever there is one."""

import asyncio
import os
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, replace

from forkyard.forks.create.scratch import Scratch
from forkyard.forks.isolation.running import run_isolated
from forkyard.forks.records import Fork
from forkyard.hosts.access import Agent, AgentNeeds
from forkyard.hosts.files import is_behind_link, is_link
from forkyard.hosts.logged_command import CommandResult
from forkyard.ledger.store import Ledger
from forkyard.presence import asks, rules
from forkyard.projects.permissions import default_permissions
from forkyard.projects.registry import Project
from forkyard.runs.checks.runner import check_slot
from forkyard.runs.records import Run, run_folder
from forkyard.settings.schema import Check, ForkSettings
from forkyard.system.threads import blocking


@dataclass(frozen=True)
class _AllowedSoFar:
    """A Referee that asks nobody: a probe must not stop for the user."""

    ledger: Ledger
    run: Run

    def allows(self, host: str, still_wanted: Callable[[], bool]) -> bool:
        with self.ledger.read() as db:
            return rules.is_allowed(db, self.run.project_id, asks.NETWORK, host, self.run.id)

    def refused(self, host: str, why: str) -> None:
        pass


class ProbeFork:
    """Making one blocks. Call `set_up` first, and `close` to delete it."""

    def __init__(
        self,
        ledger: Ledger,
        project: Project,
        run: Run,
        like: Fork,
        settings: ForkSettings,
        slots: int,
    ) -> None:
        self.is_sandboxed = like.is_on_disk and (
            like.is_sandboxed or default_permissions() == "sandbox"
        )
        self._confines_more = self.is_sandboxed and not like.is_sandboxed
        own = settings.model_copy(update={"spares": 0})  # The merge queue's fork is not for this.
        self._scratch = Scratch(ledger, project, own, replace(like, is_sandboxed=self.is_sandboxed))
        self._referee, self._slots = _AllowedSoFar(ledger, run), slots
        self.log = run_folder(run.id) / "probe.log"
        self._stamp = 0

    @property
    def is_confined(self) -> bool:
        """After `set_up`: whether it is in the sandbox, or in a container or Pod of its own."""
        workspace = self._workspace
        return self.is_sandboxed or bool(workspace.provider.own_machine(workspace.fork))

    async def set_up(self, commit: str) -> None:
        """Raises CommandFailedError."""
        await blocking(self._scratch.close)
        self.log.parent.mkdir(parents=True, exist_ok=True)
        self._workspace = await self._scratch.at(commit, self.log, self._referee)
        self._commit, self._stamp = commit, int(time.time())

    async def switch_to(self, commit: str, paths: Collection[str]) -> None:
        """With no new set-up. `paths` get a later second than they ever had.

        Python, make and cargo go by a file's time and size, and `==` is as long as `!=`.
        """
        is_on_disk = self._workspace.fork.is_on_disk
        if not is_on_disk:
            await asyncio.sleep(1)
        await blocking(self._scratch.switch_files, commit)
        self._commit, self._stamp = commit, max(self._stamp, int(time.time())) + 1
        if is_on_disk:
            await blocking(self._set_times, paths)

    async def check(self, check: Check, timeout: float) -> CommandResult:
        workspace = self._workspace
        host = workspace.host.with_referee(self._referee)
        if self._confines_more:  # Its programs may be anywhere, as the gate had no sandbox.
            needs = AgentNeeds(programs=host.shell(check.cmd))
            host = host.for_agent(Agent("tools", may_write=True, needs=lambda: needs))
        async with check_slot(self._slots, gives_way=True):
            return await run_isolated(
                workspace,
                host,
                check.cmd,
                tree=self._commit,
                log=self.log,
                timeout=timeout,
                diagnoses=False,
            )

    def close(self) -> None:
        self._scratch.close()

    def _set_times(self, paths: Collection[str]) -> None:
        folder = self._workspace.path
        for path in paths:
            if not (is_behind_link(folder, path) or is_link(f"{folder}/{path}")):
                with suppress(FileNotFoundError, NotADirectoryError):
                    os.utime(f"{folder}/{path}", (self._stamp, self._stamp))
