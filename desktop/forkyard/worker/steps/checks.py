"""Runs the plan's checks on the frozen tree."""

from collections.abc import Sequence

from forkyard.forks.freeze.freeze import settle
from forkyard.forks.workspace import Workspace
from forkyard.hosts.kept import KeptError
from forkyard.hosts.logged_command import log_tail
from forkyard.runs import prompts
from forkyard.runs.checks.consent import ChecksDeniedError, require_consent
from forkyard.runs.checks.runner import CheckRunner
from forkyard.runs.events import ChecksSettled, StepStarted
from forkyard.runs.history import CheckRun
from forkyard.runs.status import Reason, failed, rejected
from forkyard.settings.schema import Check
from forkyard.system.text import listing
from forkyard.system.threads import blocking
from forkyard.worker.context import RunContext
from forkyard.worker.steps.base import check_base
from forkyard.worker.steps.freeze import freeze_change, note_change, require_allowed
from forkyard.worker.steps.setup import may_have_failed_checks, set_up_for_checks


async def pass_checks(context: RunContext) -> None:
    await _run_until_unaltered(context)
    # The author is not blamed for what an outdated set-up generated.
    is_suspect = bool(_failing(context)) and await blocking(may_have_failed_checks, context)
    if is_suspect:
        await set_up_for_checks(context, settles_doubt=True)
        await _run_until_unaltered(context)
    await require_passed(context)


async def _run_until_unaltered(context: RunContext) -> None:
    """If the checks alter the tree, as a formatter does, freeze it again and rerun them once."""
    if await run_checks(context, context.plan.checks):
        await blocking(freeze_change, context, "checks")
        if not context.run.files:
            raise rejected(Reason.NO_CHANGE, "The checks undid the whole change.")
        await blocking(require_allowed, context)
        if altered := await run_checks(context, context.plan.checks):
            detail = f"The checks changed files again on their rerun: {listing(altered)}."
            raise rejected(Reason.TREE_CHANGED, detail)


async def run_checks(context: RunContext, checks: Sequence[Check]) -> list[str]:
    """Returns the frozen files that the checks altered."""
    tree = context.run.tree
    assert tree
    attempt = context.history.checkpoints[-1].frozen.attempt
    is_rerun = len(checks) < len(context.plan.checks)
    try:
        await require_consent(context.ledger, context.run, context.plan, context.plan.checks)
    except ChecksDeniedError as denied:
        raise failed(Reason.CHECKS_DENIED, str(denied)) from None
    set_up_for = await set_up_for_checks(context)
    started = StepStarted(step="checks", attempt=attempt, rerun=is_rerun, set_up_for=set_up_for)
    await blocking(context.start_step, started)
    if not checks:
        return []
    slots = context.settings.max_parallel_checks
    runner = CheckRunner(context.run, slots, context.record, context.referee)
    # A server that was left running could answer for the code that is being checked.
    await blocking(context.host.end_processes)
    results = [
        (check, *await runner.check(check, Workspace(context.fork), tree)) for check in checks
    ]
    await blocking(context.host.end_processes)
    after = await blocking(settle_checks, context) or tree
    await blocking(note_change, context)
    for check, result, log in results:
        if check.required and set(result.kept) - context.history.left_to_author:
            raise KeptError(f"The check “{check.name}”", result.kept, log_tail(log, 1500))
    return [] if after == tree else await blocking(context.source.changed_paths, tree, after)


def settle_checks(context: RunContext) -> str | None:
    """Keep what the checks made out of the change, even if they were cut off. Returns the tree."""
    if not context.history.unsettled_tree:
        return None
    after = settle(context.ledger, context.fork, context.history.unsettled_tree)
    context.record(ChecksSettled())
    return after


async def require_passed(context: RunContext) -> None:
    if not (failing := _failing(context)):
        return
    known = {name for name, check in context.history.base_checks.items() if check.finished}
    names = {check.name for check in failing} - known
    await check_base(context, [check for check in context.plan.checks if check.name in names])
    on_base = [check for check in failing if context.history.fails_on_base(check)]
    detail = " ".join(
        f"The check “{check.name}” {prompts.result_of(check)}."
        + (" It fails without the change too." if check in on_base else "")
        for check in failing
    )
    raise rejected(Reason.CHECKS_FAILED, detail, prompts.about_failed_checks(failing, on_base))


def _failing(context: RunContext) -> list[CheckRun]:
    results = context.history.latest_checks(context.run.tree)
    return [check for check in results if check.started.required and not check.passed]
