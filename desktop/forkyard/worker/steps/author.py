"""The author's turns."""

import asyncio
import logging
import time
from contextlib import AsyncExitStack, suppress

from forkyard.forks.freeze.freeze import peek, shared_changes, shared_state
from forkyard.forks.freeze.ignored import note_before_turn
from forkyard.forks.git.relinking import link_again
from forkyard.forks.providers.registry import provider_named
from forkyard.forks.remove.snapshots import save_snapshot
from forkyard.forks.workspace import Workspace
from forkyard.runs.events import AuthorReported, RunWarned, StepStarted, UserDiscarded
from forkyard.runs.prompts import about_discards, result_of
from forkyard.runs.run_seats import author_seat
from forkyard.runs.status import ME, EndedError, Reason
from forkyard.runs.way_out import OFFER
from forkyard.seats.prompts import has_pending, send
from forkyard.seats.records import Seat, get_seat
from forkyard.seats.turns.driver import Driver
from forkyard.seats.turns.turn import TurnResult
from forkyard.seats.turns.workplace import Workplace
from forkyard.system.errors import ForkyardError
from forkyard.system.text import listing
from forkyard.system.threads import blocking
from forkyard.worker.context import RunContext
from forkyard.worker.fallback import replace_limited_author
from forkyard.worker.steps.freeze import freeze_change
from forkyard.worker.steps.last_word import discard_again
from forkyard.worker.steps.rewind import note_turn

log = logging.getLogger(__name__)

REPORT_LIMIT = 4000
SNAPSHOT_SECONDS = 300.0
_LOOK_SECONDS = 2.0


class Author:
    """The author's seat for as long as this worker has the run. `stack` closes it."""

    def __init__(self, context: RunContext, stack: AsyncExitStack) -> None:
        self._context, self._stack = context, stack
        self._driver: Driver | None = None

    async def take_turn(self) -> TurnResult | None:
        """Deliver what is pending, if anything is, and freeze the files."""
        while True:
            try:
                return await self._take_turn()
            except EndedError as ended:
                is_limited = ended.outcome.reason == Reason.RATE_LIMITED
                if not (is_limited and await blocking(replace_limited_author, self._context)):
                    raise

    async def _take_turn(self) -> TurnResult | None:
        context = self._context
        if not (seat := await blocking(_pending_seat, context)):
            return None
        # A turn that was cut off, or that only answered, spent no attempt.
        sent_back = any(
            refusal.attempt == context.run.attempt for refusal in context.history.refusals
        )
        attempt = context.run.attempt + (context.run.step != "author" or sent_back)
        if context.run.attempt or context.plan.fork_id or context.plan.adoption:
            await blocking(note_turn, context)  # Else the files are those that it was forked with.
        started = StepStarted(step="author", attempt=attempt, backend=seat.backend)
        await blocking(context.start_step, started)
        shared = await blocking(shared_state, context.fork)
        await blocking(note_before_turn, context.fork)
        driver = self._driver = self._driver or await self._sit(seat)
        role = "repair" if context.history.repairs else "author"
        await blocking(_tell_of_discards, context, seat.id)
        await blocking(replace_limited_author, context)
        upkeep = asyncio.create_task(_run_upkeep(context))
        try:
            turn = await driver.take_turn(role=role, timeout=context.plan.author_timeout)
        finally:
            upkeep.cancel()
            await asyncio.wait([upkeep])
        # So that nothing writes behind the freeze.
        await driver.rest()
        await blocking(context.host.end_processes)
        await blocking(_keep_linked, context)
        await blocking(_warn_of_shared_changes, context, shared)
        context.require_finished(turn, "author", await blocking(_note_backend, context, seat.id))
        # What it says of a repair or a conflict is not about the task.
        if not (context.history.repairs or context.history.update.is_uncommitted):
            await blocking(context.record, AuthorReported(text=turn.answer[:REPORT_LIMIT]))
        await blocking(discard_again, context)
        await blocking(freeze_change, context, "turn")
        return turn

    async def _sit(self, seat: Seat) -> Driver:
        context = self._context
        driver = Driver(
            context.ledger,
            seat.id,
            Workplace(context.host, context.fork.path, lambda: _facts(context), OFFER),
            context.settings,
            read_only=context.run.planning,
            permissions=context.plan.permissions,
            budget=context.budget_stop,
            between_turns=lambda: _checkpoint(context),
        )
        return await self._stack.enter_async_context(driver)


async def _run_upkeep(context: RunContext) -> None:
    """Hand off before a limit is reached, and save the work on a host that may vanish."""
    saves = not provider_named(context.fork.provider).is_durable
    saved_at = time.monotonic()
    while saves or context.settings.fallback:
        await asyncio.sleep(min(_LOOK_SECONDS, SNAPSHOT_SECONDS))
        try:
            await blocking(replace_limited_author, context)
            if saves and time.monotonic() - saved_at >= SNAPSHOT_SECONDS:
                saved_at = time.monotonic()
                await blocking(save_snapshot, context.ledger, Workspace(context.fork))
        except (ForkyardError, OSError) as error:
            log.warning("Upkeep of the turn of %s failed: %s", context.id, error)


def _tell_of_discards(context: RunContext, seat: str) -> None:
    if discarded := context.history.edits.untold:
        with context.ledger.write() as tx:
            send(tx, seat, about_discards(discarded), origin="gate")
            tx.append(UserDiscarded(what=None), context.id)
        context.reload()


def _pending_seat(context: RunContext) -> Seat | None:
    if context.run.author == ME:
        return None
    with context.ledger.read() as db:
        seat = author_seat(db, context.run)
        return get_seat(db, seat) if has_pending(db, seat) else None


def _checkpoint(context: RunContext) -> None:
    with suppress(EndedError):  # Only the last turn's files are judged.
        freeze_change(context, "turn")
    note_turn(context)


def _note_backend(context: RunContext, seat: str) -> str:
    with context.ledger.read() as db:
        backend = get_seat(db, seat).backend
    if backend != context.run.author:
        context.record(StepStarted(step="author", attempt=context.run.attempt, backend=backend))
    return backend


def _keep_linked(context: RunContext) -> None:
    workspace = Workspace(context.fork)
    if workspace.files.exists(workspace.path) and (note := link_again(workspace, is_ours=True)):
        context.record(RunWarned(text=note))


def _warn_of_shared_changes(context: RunContext, before: dict[str, str]) -> None:
    if changes := shared_changes(before, shared_state(context.fork)):
        text = "While the author worked, what it shares with your checkout changed"
        context.record(RunWarned(text=f"{text}: {listing(changes)}."))


def _facts(context: RunContext) -> dict[str, str]:
    changed = context.source.changed_paths(context.base, peek(context.ledger, context.fork))
    last_tree = context.history.checks[-1].started.tree if context.history.checks else None
    checks = [f"{c.started.cmd}: {result_of(c)}" for c in context.history.latest_checks(last_tree)]
    return {
        "Branch": f"{context.fork.branch}, from {context.run.target or context.base}",
        "Files changed": listing(changed, 100) or "None yet.",
        "Last check results": "\n".join(checks) or "No check has run.",
    }
