"""Sets the fork up for its author, and again when that no longer holds for the change."""

from forkyard.backends.registry import require_installed
from forkyard.forks.create.setup import set_up
from forkyard.forks.create.validity import Standing, last_set_up, recipe, standing
from forkyard.forks.freeze.freeze import peek, reset_files
from forkyard.hosts.kept import KeptError
from forkyard.hosts.logged_command import log_tail
from forkyard.runs import prompts
from forkyard.runs.events import RunWarned, SetUp, StepStarted
from forkyard.runs.status import ME, Reason, failed, rejected
from forkyard.system.threads import blocking
from forkyard.worker.context import RunContext
from forkyard.worker.steps.adoption import move_in
from forkyard.worker.steps.base import base_sets_up


async def set_up_for_author(context: RunContext) -> None:
    history, plan = context.history, context.plan
    if history.set_up.has_worked:
        # A restored fork has lost its ignored files. A failure is left to the gate, since the
        # change may be its cause.
        is_lost = not context.fork.is_set_up and history.set_up.last and history.set_up.last.ok
        if is_lost and not plan.asks_to_check:
            await blocking(context.record, await _set_up(context))
        return
    if context.fork.host:
        await blocking(_require_agents, context, context.fork.host)
    if plan.adoption:
        await blocking(move_in, context, plan.adoption)
    done = SetUp(ok=True)
    is_due = not context.fork.is_set_up or await blocking(_standing, context) == Standing.STALE
    if is_due and not await blocking(_waits_for_consent, context):
        done = await _set_up(context)
    if done.ok and plan.start_tree:
        await blocking(reset_files, context.ledger, context.fork, plan.start_tree)
    await blocking(context.record, done)
    if not done.ok:
        raise failed(Reason.SETUP_FAILED, _failure(context, done))


async def set_up_after_update(context: RunContext) -> None:
    """Set up again, so that an author who is to fix something has the target's dependencies."""
    if (
        context.history.update.conflicts
        or context.plan.asks_to_check
        or not context.plan.fork.setup
    ):
        return
    if await blocking(_standing, context) != Standing.HOLDS:
        await blocking(context.record, await _set_up(context))


async def set_up_for_checks(context: RunContext, *, settles_doubt: bool = False) -> str | None:
    """Returns the `set_up_for` of the checks, which is None if a doubt is left to the merge."""
    tree, settings = context.run.tree, context.plan.fork
    found = await blocking(_standing, context, tree)
    settles_doubt = settles_doubt or context.history.set_up.is_before_update
    if found == Standing.STALE or (found == Standing.IN_DOUBT and settles_doubt):
        await blocking(context.record, done := await _set_up(context))
        if not done.ok:
            await _repeat_or_blame(context, _failure(context, done))
        found = await blocking(_standing, context, tree)
    if found != Standing.HOLDS:
        return None
    return f"{tree} {await blocking(recipe, context.fork.source, settings)}"


async def _repeat_or_blame(context: RunContext, failure: str) -> None:
    """A registry that was down for a moment is not the author's fault."""
    if not await base_sets_up(context):
        raise failed(Reason.SETUP_FAILED, f"{failure}\nIt fails without the change too.")
    await blocking(context.record, done := await _set_up(context))
    if not done.ok:
        failure = _failure(context, done)
        raise rejected(Reason.CHECKS_FAILED, failure, prompts.about_failed_set_up(failure))
    text = "The set-up is flaky: it failed, and passed on a repeat."
    await blocking(context.record, RunWarned(text=text))


def may_have_failed_checks(context: RunContext) -> bool:
    """Whether the set-up is from another tree, and may have generated files from that."""
    settings = context.plan.fork
    is_broad = bool(settings.setup) and settings.setup_inputs is None
    return is_broad and last_set_up(context.ledger, context.fork).tree != context.run.tree


def _waits_for_consent(context: RunContext) -> bool:
    """An agent may have changed a fork that the run was given. The gate asks, then sets it up."""
    plan, fork = context.plan, context.fork
    if not (plan.asks_to_check and plan.fork_id and plan.fork.setup):
        return False
    return bool(context.source.changed_paths(context.base, peek(context.ledger, fork)))


def _standing(context: RunContext, tree: str | None = None) -> Standing:
    tree = tree or peek(context.ledger, context.fork)
    return standing(context.ledger, context.fork, context.plan.fork, tree)


async def _set_up(context: RunContext) -> SetUp:
    settings, log = context.plan.fork, context.history.setup_log
    if settings.setup:
        await blocking(context.start_step, StepStarted(step="setup", attempt=context.run.attempt))
    if not (result := await set_up(context.ledger, context.fork, settings, log, context.referee)):
        return SetUp(ok=True)
    code = result.exit_code
    done = SetUp(ok=code == 0, cmd=settings.setup, exit_code=code, seconds=result.seconds)
    if set(result.kept) - context.history.left_to_author:
        await blocking(context.record, done)
        raise KeptError("The set-up", result.kept, log_tail(log, 1500))
    return done


def _failure(context: RunContext, done: SetUp) -> str:
    how = "ran out of time" if done.exit_code is None else f"exited with {done.exit_code}"
    return f"The set-up command `{done.cmd}` {how}.\n{log_tail(context.history.setup_log, 1500)}"


def _require_agents(context: RunContext, host: str) -> None:
    """Fail early, or a missing reviewer would show only after the author's whole turn."""
    for name in (context.run.author, context.plan.reviewer):
        if name and name != ME:
            require_installed(name, context.settings, context.host, host)
