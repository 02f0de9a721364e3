"""What the window does by itself: ticks presence, watches the supervisor, backs up, indexes."""

import asyncio
from collections.abc import Callable
from functools import partial

from forkyard import api
from forkyard.system.errors import explain
from forkyard.ui.context import Context


def start_upkeep(context: Context) -> None:
    call, report = context.core.call, context.report
    keeping, backing_up = api.overview.keep_going(), api.database.back_up()
    context.loop.submit(_repeat(partial(call, keeping), report, first=0.5, every=1))
    context.loop.submit(_repeat(partial(call, backing_up), report, first=20, every=3600))
    context.loop.submit(
        _repeat(lambda: call(api.search.index_soon()), report, first=10, every=3600)
    )


async def _repeat(
    chore: Callable[[], object], report: Callable[[Exception], None], *, first: float, every: float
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
