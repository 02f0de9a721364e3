"""An action of the user's that is under way: what it says, and how to stop it."""

import asyncio
import inspect
import time
from collections.abc import Awaitable, Callable
from typing import Any

from forkyard.system.errors import ForkyardError
from forkyard.ui.background.loop import EmbeddedLoop

Report = Callable[[str], None]
PROGRESS_AFTER_SECONDS = 1


class StoppedError(ForkyardError):
    def __init__(self) -> None:
        super().__init__("Cancelled.")


class Activity:
    def __init__(self, label: str, *, cancellable: bool) -> None:
        self.label = label
        self.step = ""
        self.cancellable = cancellable
        self.cancelled = False
        self.started = time.monotonic()
        self._task: asyncio.Task[Any] | None = None

    def cancel(self) -> None:
        if self.cancellable and not self.cancelled:
            self.cancelled = True
            if (task := self._task) and not task.done():
                task.get_loop().call_soon_threadsafe(task.cancel)

    def perform(self, function: Callable[[Report], Any], loop: EmbeddedLoop) -> Any:
        """Blocks. A coroutine that `function` returns is run on the loop."""
        result = function(self._report)
        return (
            loop.submit(self._awaited(result)).result() if inspect.isawaitable(result) else result
        )

    def _report(self, step: str) -> None:
        if self.cancelled and not self._task:
            raise StoppedError
        self.step = step

    async def _awaited(self, work: Awaitable[Any]) -> Any:
        self._task, self.cancellable = asyncio.current_task(), True
        if self.cancelled and self._task:
            self._task.cancel()
        try:
            return await work
        except asyncio.CancelledError:
            raise StoppedError from None
