"""What the window does by itself: ticks presence, recovers runs, starts workers, backs up."""

import asyncio
from collections.abc import Callable

from forkyard.ledger.backups import back_up_if_due
from forkyard.ledger.store import Ledger
from forkyard.presence.tick import tick
from forkyard.runs.queue.recovery import keep_up
from forkyard.system.errors import explain
from forkyard.ui.context import Context


def start_upkeep(context: Context) -> None:
    ledger, report = context.ledger, context.report
    context.loop.submit(_repeat(lambda: _tick(ledger), report, first=0.5, every=1))
    context.loop.submit(_repeat(lambda: back_up_if_due(ledger.path), report, first=20, every=3600))


async def _repeat(
    chore: Callable[[], None], report: Callable[[Exception], None], *, first: float, every: float
) -> None:
    """A failure that goes on is reported once."""
    reported = None
    await asyncio.sleep(first)
    while True:
        try:
            await asyncio.to_thread(chore)
            reported = None
        except Exception as error:
            if explain(error) != reported:
                reported = explain(error)
                report(error)
        await asyncio.sleep(every)


def _tick(ledger: Ledger) -> None:
    tick(ledger)
    keep_up(ledger)
