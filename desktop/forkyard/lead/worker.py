"""Drives a lead while it has prompts, and leaves once it has been idle for a while."""

import asyncio
import logging
import time
from functools import partial
from pathlib import Path

from sqlalchemy import Connection

from forkyard.backends.events import FailureKind
from forkyard.forks.sandbox.hosts import private_folder
from forkyard.goals.records import get_goal, goal_budget_stop
from forkyard.hosts.git import Git
from forkyard.hosts.interface import Host
from forkyard.hosts.local import LocalHost
from forkyard.hosts.sandbox.host import GitAccess, SandboxHost, Scope
from forkyard.ledger.store import Ledger
from forkyard.projects.permissions import permissions_of
from forkyard.projects.registry import Project, get_project
from forkyard.projects.settings import project_settings
from forkyard.seats.events import SeatHeld, TurnFinished
from forkyard.seats.prompts import pending_states
from forkyard.seats.records import Seat, get_seat
from forkyard.seats.turns.driver import Driver
from forkyard.seats.turns.poller import POLL_SECONDS
from forkyard.seats.turns.workplace import Workplace
from forkyard.settings.schema import Settings
from forkyard.system import locks
from forkyard.system.errors import ForkyardError, explain
from forkyard.usage.budgets import BudgetStop, budget_stop
from forkyard.usage.tables import reported_usage
from forkyard.usage.totals import todays_usage

log = logging.getLogger(__name__)

IDLE_SECONDS = 60.0
Pending = tuple[
    int, str | None, str | None
]  # The last pending prompt, and the handoff that is due.
_NO_WORK: Pending = (0, None, None)


class LeadWorker:
    def __init__(self, ledger: Ledger, seat: str, idle_seconds: float = IDLE_SECONDS) -> None:
        self._ledger, self._seat, self._idle_seconds = ledger, seat, idle_seconds
        self._failed_on = _NO_WORK

    def claim(self) -> bool:
        holder = locks.process_name()
        with self._ledger.write() as tx:
            if locks.is_alive(get_seat(tx.db, self._seat).holder):
                return False
            tx.append(SeatHeld(holder=holder), self._seat)
        return True

    async def serve(self) -> None:
        """Call after `claim`. The seat is given up only once the agent's program has ended."""
        while True:
            try:
                await self._drive()
            except Exception as error:
                if not isinstance(error, ForkyardError | OSError):
                    log.exception("The lead's worker failed.")
                self._failed_on = await asyncio.to_thread(self._read_work)
                failed = TurnFinished(failure=FailureKind.OTHER, message=explain(error))
                await asyncio.to_thread(self._ledger.append, failed, self._seat)
            if await asyncio.to_thread(self._release):
                return

    async def _drive(self) -> None:
        with self._ledger.read() as db:
            seat = get_seat(db, self._seat)
            project = get_project(db, seat.project_id)
            goal = get_goal(db, seat.goal_id) if seat.goal_id else None
        git, settings = project.git(), project_settings(project)
        permissions = goal.task_plan.permissions if goal else permissions_of(settings)
        host = _host(project, seat.agent, settings, sandboxed=permissions == "sandbox")

        budget = partial(self._budget_stop, seat, settings)
        # An agent outlives a worker that was killed.
        await asyncio.to_thread(host.end_processes)
        workplace = Workplace(host, str(project.path), lambda: _facts(git))
        driver = Driver(
            self._ledger, self._seat, workplace, settings, read_only=True, budget=budget
        )
        async with driver:
            idle_since = time.monotonic()
            while time.monotonic() - idle_since < self._idle_seconds:
                if await asyncio.to_thread(self._read_work) == _NO_WORK:
                    await asyncio.sleep(POLL_SECONDS)
                    continue
                result = await driver.take_turn(role="lead", timeout=settings.author_timeout)
                if result.budget_stop:
                    raise ForkyardError(result.budget_stop.text)
                if result.failure or result.timed_out:
                    self._failed_on = await asyncio.to_thread(self._read_work)
                    return
                if goal:  # Its next message, if any, is far off.
                    return
                idle_since = time.monotonic()

    def _budget_stop(self, seat: Seat, settings: Settings, model: str | None) -> BudgetStop | None:
        with self._ledger.read() as db:
            goal = get_goal(db, seat.goal_id) if seat.goal_id else None
            if goal and goal.budget_usd:
                return goal_budget_stop(db, goal, settings, model)
            if not settings.daily_budget_usd:
                return None
            c, today = reported_usage.c, todays_usage(settings, self._ledger.clock())
            own = today & (c.project == seat.project_id) & (c.role == "lead")
            return budget_stop(db, settings, own, None, next_model=model)

    def _release(self) -> bool:
        """Give up the seat. False if more work has come meanwhile."""
        with self._ledger.write() as tx:
            if self._work(tx.db) not in (_NO_WORK, self._failed_on):
                return False
            tx.append(SeatHeld(holder=None), self._seat)
        return True

    def _read_work(self) -> Pending:
        with self._ledger.read() as db:
            return self._work(db)

    def _work(self, db: Connection) -> Pending:
        seat = get_seat(db, self._seat)
        return (
            max(pending_states(db, seat.id), default=0),
            seat.handoff_reason,
            seat.handoff_backend,
        )


def _host(project: Project, agent: str, settings: Settings, *, sandboxed: bool) -> Host:
    local = LocalHost(agent, project.path)
    if not sandboxed:
        return local.with_tokens(settings.sandbox.env)
    # The git folder of a linked worktree is elsewhere.
    common = project.git().text("rev-parse", "--path-format=absolute", "--git-common-dir")
    git = GitAccess(readable=[Path(common)], config=b"[safe]\ndirectory = *\n")
    private = private_folder(agent)
    scope = Scope(
        project.path,
        project.path,
        private,
        lambda: settings.sandbox,
        git=lambda: git,
        may_write=False,
    )
    return SandboxHost(local, scope)


def _facts(git: Git) -> dict[str, str]:
    return {
        "Branch": git.current_branch() or "A detached HEAD",
        "Uncommitted files in the user's checkout": git.text("status", "--short"),
    }
