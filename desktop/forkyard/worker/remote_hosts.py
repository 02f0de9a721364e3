"""What a run on another host needs beyond the pipeline: waiting, resuming and letting go."""

import asyncio
from contextlib import suppress
from dataclasses import replace

from forkyard.forks.access import current, fork_lock
from forkyard.forks.providers.registry import provider_named
from forkyard.forks.resting import rest_unless_visited
from forkyard.hosts.on_demand.machine import HEARTBEAT, Machine, Trouble
from forkyard.hosts.remote.host import RemoteHost
from forkyard.runs.events import RunWarned
from forkyard.runs.queue.cancellation import drop_pending_machine
from forkyard.runs.status import Outcome, Reason, RunStatus
from forkyard.system.errors import ForkyardError, explain
from forkyard.worker.context import RunContext

MOST_RESUMES = 3
_FIRST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS = 2, 15
_HEARTBEAT_SECONDS = 60.0
_SUSPECT = (RunStatus.FAILED, RunStatus.UNFINISHED, RunStatus.REJECTED, RunStatus.ANSWERED)


async def keep_host(context: RunContext) -> None:
    """Tells the fork's own machine that Forkyard is still there."""
    while context.run.remote:
        machine = await asyncio.to_thread(_machine, context)
        idle = machine.settings.idle_hours * 3600 if machine else 1
        await asyncio.sleep(min(_HEARTBEAT_SECONDS, idle / 4))
        with suppress(ForkyardError):
            if machine:
                await asyncio.to_thread(RemoteHost(machine).script, ': >"$1"', HEARTBEAT)


def in_light_of_host(context: RunContext, outcome: Outcome) -> Outcome:
    """An agent or a check that was killed with its machine has not failed."""
    if outcome.status in _SUSPECT and outcome.reason != Reason.WORKER_DIED:
        outcome = _with_true_cause(context, outcome)
    losses, waits = context.history.losses, context.history.waits
    may_resume = bool(context.run.fork_id) and losses < MOST_RESUMES
    if outcome.reason == Reason.HOST_BUSY or (
        outcome.reason == Reason.CONNECTION_LOST and may_resume
    ):
        wait = min(_FIRST_WAIT_SECONDS * 2 ** min(waits, 9), _LONGEST_WAIT_SECONDS)
        return replace(outcome, status=RunStatus.WAITING, resume_at=context.ledger.clock() + wait)
    return outcome


def release_host(context: RunContext, outcome: Outcome) -> None:
    """Stop the fork's machine, which costs money. A pending or unreachable Pod stays."""
    if not context.run.remote or outcome.reason in (Reason.HOST_BUSY, Reason.CONNECTION_LOST):
        return
    try:
        if not context.run.fork_id:
            drop_pending_machine(context.run)
        elif _machine(context):
            with fork_lock(context.fork):
                rest_unless_visited(context.ledger, context.fork)
    except (ForkyardError, OSError) as error:
        text = f"Its machine was left running, so that no work is lost. {explain(error)}"
        context.record(RunWarned(text=text))


def _with_true_cause(context: RunContext, outcome: Outcome) -> Outcome:
    with suppress(ForkyardError):
        machine = _machine(context)
        if not machine or current(context.ledger, context.fork).is_resting:
            return outcome
        match machine.trouble():
            case Trouble.OUT_OF_MEMORY:
                limit = machine.settings.memory or "the host's default"
                detail = (
                    f"A process was killed for passing its memory limit ({limit}). "
                    f"Raise hosts.{machine.name}.memory, then resume it."
                )
                return Outcome(RunStatus.FAILED, Reason.OUT_OF_MEMORY, detail)
            case Trouble.GONE:
                return Outcome(RunStatus.UNFINISHED, Reason.CONNECTION_LOST, str(machine.dropped()))
    return outcome


def _machine(context: RunContext) -> Machine | None:
    if not (context.run.remote and context.run.fork_id):
        return None
    with suppress(ForkyardError):  # Its host has left the settings, which the pipeline reports.
        return provider_named(context.fork.provider).own_machine(context.fork)
    return None
