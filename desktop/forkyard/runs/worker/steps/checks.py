"""Runs the plan's checks on the frozen tree."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress

from filelock import Timeout

from forkyard.forks.create.scratch import scratch_fork
from forkyard.forks.freeze.freeze import settle
from forkyard.hosts.interface import Host
from forkyard.hosts.logged_command import run_logged
from forkyard.runs import prompts
from forkyard.runs.events import CheckFinished, ChecksSettled, CheckStarted, RunWarned, StepStarted
from forkyard.runs.records import run_folder
from forkyard.runs.status import Reason, rejected
from forkyard.runs.worker.context import RunContext, blocking
from forkyard.runs.worker.steps.freeze import freeze_change, require_allowed
from forkyard.settings.schema import Check
from forkyard.system import locks
from forkyard.system.errors import ForkyardError
from forkyard.system.text import listing, slug


async def pass_checks(context: RunContext) -> None:
    """If the checks alter the tree, as a formatter does, freeze it again and rerun them once."""
    if await run_checks(context, context.plan.checks):
        await blocking(freeze_change, context, "checks")
        if not context.run.files:
            raise rejected(Reason.NO_CHANGE, "The checks undid the whole change.")
        await blocking(require_allowed, context)
        if altered := await run_checks(context, context.plan.checks):
            detail = f"The checks changed files again on their rerun: {listing(altered)}."
            raise rejected(Reason.TREE_CHANGED, detail)
    require_passed(context)


async def run_checks(context: RunContext, checks: Sequence[Check]) -> list[str]:
    """Returns the frozen files that the checks altered."""
    tree = context.run.tree
    assert tree
    attempt = context.history.checkpoints[-1].frozen.attempt
    is_rerun = len(checks) < len(context.plan.checks)
    await blocking(context.record, StepStarted(step="checks", attempt=attempt, rerun=is_rerun))
    if not checks:
        return []
    for check in checks:
        await _run_check(context, check, context.host, context.fork.path, tree)
    after = await blocking(settle_checks, context) or tree
    return [] if after == tree else await blocking(context.source.changed_paths, tree, after)


def settle_checks(context: RunContext) -> str | None:
    """Keep what the checks made out of the change, even if they were cut off. Returns the tree."""
    if not context.history.unsettled_tree:
        return None
    after = settle(context.ledger, context.fork, context.history.unsettled_tree)
    context.record(ChecksSettled())
    return after


def require_passed(context: RunContext) -> None:
    results = context.history.latest_checks(context.run.tree)
    if failing := [check for check in results if check.started.required and not check.passed]:
        detail = " ".join(f"The check “{c.name}” {prompts.result_of(c)}." for c in failing)
        raise rejected(Reason.CHECKS_FAILED, detail, feedback=prompts.about_failed_checks(failing))


async def try_on_base(context: RunContext, check: Check) -> None:
    """Learn whether the check fails without the change too."""
    logs = run_folder(context.id) / "base"
    place = scratch_fork(
        context.ledger, context.project, context.base, context.plan.fork, logs, like=context.fork
    )
    try:
        async with place as base:
            await _run_check(context, check, base.host, base.path, None)
    except ForkyardError as error:
        await blocking(
            context.record, RunWarned(text=f"The base commit could not be checked. {error}")
        )


async def _run_check(
    context: RunContext, check: Check, host: Host, folder: str, tree: str | None
) -> None:
    log = f"check-{context.run.attempt}-{slug(check.name, fallback='x')}-{secrets.token_hex(2)}.log"
    both = {"name": check.name, "log": log, "on_base": tree is None}
    about = {
        "cmd": check.cmd,
        "required": check.required,
        "tree": tree,
        "attempt": context.run.attempt,
    }
    async with _check_slot(context.settings.max_parallel_checks):
        await blocking(context.record, CheckStarted.model_validate(both | about))
        path = run_folder(context.id) / log
        result = await run_logged(host, check.cmd, cwd=folder, log=path, timeout=check.timeout)
    ended = {"exit_code": result.exit_code, "seconds": result.seconds}
    await blocking(context.record, CheckFinished.model_validate(both | ended))


@asynccontextmanager
async def _check_slot(slots: int) -> AsyncIterator[None]:
    """One of the file locks that all workers share, so that a dead worker frees its slot."""
    while True:
        for number in range(slots):
            lock = locks.named_lock(f"check-slot-{number}")
            with suppress(Timeout):
                lock.acquire(blocking=False)
            if lock.is_locked:
                try:
                    yield
                finally:
                    lock.release()
                return
        await asyncio.sleep(0.2)
