"""An action of the user's that is under way: what it says, and how to stop it."""

import time

from forkyard.system.errors import ForkyardError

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

    def cancel(self) -> None:
        self.cancelled = self.cancellable

    def report(self, step: str) -> None:
        """The action's progress. It raises once the user has cancelled."""
        if self.cancelled:
            raise StoppedError
        self.step = step
