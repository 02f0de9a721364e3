"""Finds out whether a failure is the change's, by trying the run's base in a scratch fork."""

import hashlib
import json
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from forkyard.forks.create.scratch import Scratch, fork_kind
from forkyard.forks.create.setup import CommandFailedError
from forkyard.forks.workspace import Workspace
from forkyard.ledger.queries import read_events
from forkyard.runs.checks.runner import CheckRunner
from forkyard.runs.events import BaseChecked, CheckStarted, RunWarned
from forkyard.runs.records import run_folder
from forkyard.settings.schema import Check
from forkyard.system.errors import ForkyardError
from forkyard.system.threads import blocking
from forkyard.worker.context import RunContext

_REMEMBERED = 200  # Results for each project.


async def check_base(context: RunContext, checks: Sequence[Check], *, afresh: bool = False) -> None:
    """A result that another run got on the same base is used, unless `afresh`."""
    unknown = [c for c in checks if afresh or not await blocking(_take_known, context, c)]
    if not unknown:
        return
    slots = context.settings.max_parallel_checks
    runner = CheckRunner(context.run, slots, context.record, context.referee, on_base=True)
    try:
        async with _base(context) as base:
            # A check may need what an earlier one builds.
            last = max(map(context.plan.checks.index, unknown))
            for check in context.plan.checks[: last + 1]:
                await runner.check(check, base, None)
                await blocking(_keep, context, check)
    except ForkyardError as error:
        warning = RunWarned(text=f"The base commit could not be checked. {error}")
        await blocking(context.record, warning)


async def base_sets_up(context: RunContext) -> bool:
    try:
        async with _base(context):
            return True
    except CommandFailedError:
        return False


@asynccontextmanager
async def _base(context: RunContext) -> AsyncIterator[Workspace]:
    scratch = Scratch(context.ledger, context.project, context.plan.fork, context.fork)
    try:
        log = run_folder(context.id) / "base-setup.log"
        yield await scratch.at(context.base, log, context.referee)
    finally:
        await blocking(scratch.close)


def _keep(context: RunContext, check: Check) -> None:
    if result := context.history.base_checks[check.name].finished:
        kept = BaseChecked(key=_key(context, check), run_id=context.id, result=result)
        context.ledger.append(kept, context.project.id)


def _take_known(context: RunContext, check: Check) -> bool:
    key, project = _key(context, check), [context.project.id]
    with context.ledger.read() as db:
        stored = read_events(
            db, kinds=[BaseChecked.kind], limit=_REMEMBERED, newest_first=True, subjects=project
        )
    for known in (each.decode() for each in stored):
        if isinstance(known, BaseChecked) and known.key == key:
            both = {"name": check.name, "log": f"../{known.run_id}/{known.result.log}"}
            about = {"cmd": check.cmd, "required": check.required, "attempt": context.run.attempt}
            started = CheckStarted.model_validate(both | about | {"tree": None, "on_base": True})
            context.record(started, known.result.model_copy(update=both))
            return True
    return False


def _key(context: RunContext, check: Check) -> str:
    fork, checks = context.fork, context.plan.checks
    kind = fork_kind(context.project, context.plan.fork, fork.is_sandboxed)
    commands = [(each.cmd, each.timeout) for each in checks[: checks.index(check) + 1]]
    parts = [context.source.tree_of(context.base), kind, fork.host, commands]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]
