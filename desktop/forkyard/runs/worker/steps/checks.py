"""Runs the plan's checks on the frozen tree."""

from collections.abc import Sequence

from forkyard.forks.create.scratch import Scratch
from forkyard.forks.freeze.freeze import settle
from forkyard.forks.workspace import Workspace
from forkyard.runs import prompts
from forkyard.runs.checks import CheckRunner
from forkyard.runs.events import ChecksSettled, RunWarned, StepStarted
from forkyard.runs.records import run_folder
from forkyard.runs.status import Reason, rejected
from forkyard.runs.worker.context import RunContext
from forkyard.runs.worker.steps.freeze import freeze_change, note_change, require_allowed
from forkyard.settings.schema import Check
from forkyard.system.errors import ForkyardError
from forkyard.system.text import listing
from forkyard.system.threads import blocking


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
    slots = context.settings.max_parallel_checks
    runner = CheckRunner(context.run, slots, context.record, context.referee)
    # A server that was left running could answer for the code that is being checked.
    await blocking(context.host.end_processes)
    for check in checks:
        await runner.check(check, Workspace(context.fork), tree)
    await blocking(context.host.end_processes)
    after = await blocking(settle_checks, context) or tree
    await blocking(note_change, context)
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
    scratch = Scratch(context.ledger, context.project, context.plan.fork, context.fork)
    slots = context.settings.max_parallel_checks
    try:
        log = run_folder(context.id) / "base-setup.log"
        base = await scratch.at(context.base, log, context.referee)
        runner = CheckRunner(context.run, slots, context.record, context.referee, on_base=True)
        await runner.check(check, base, None)
    except ForkyardError as error:
        warning = RunWarned(text=f"The base commit could not be checked. {error}")
        await blocking(context.record, warning)
    finally:
        await blocking(scratch.close)
