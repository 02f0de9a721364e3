"""Sees to it that a request is carried out once, however many links it is sent over.

A window has a folder on the server. A request that has begun has a file there, which holds its
answer until the window has that. Whoever carries a request out holds its lock meanwhile.
"""

import shutil
import time
from collections.abc import Callable
from contextlib import suppress

from forkyard.api.encoding import dumps
from forkyard.system import folders
from forkyard.system.errors import ForkyardError
from forkyard.system.locks import QuickLock

KEPT_SECONDS = 30 * 24 * 3600  # For a window that was killed, or whose machine sleeps.
UNKNOWN_FATE = (
    "Forkyard on the other machine was interrupted during this request, which is not sent again. "
    "Look whether it took effect."
)


class Receipts:
    def __init__(self, window: str, link: int) -> None:
        """`link` counts the window's links."""
        for old in folders.data("links").iterdir():
            with suppress(OSError):
                if time.time() - old.stat().st_mtime > KEPT_SECONDS:
                    shutil.rmtree(old)
        self.is_new = not (folders.data("links") / window).exists()
        self._folder, self._link = folders.data("links", window), link
        (self._folder / f"link-{link}").touch()

    def once(self, number: int, carry_out: Callable[[], bytes]) -> bytes | None:
        """The request's answer. None if a later link has taken this one's place."""
        lock = QuickLock(self._folder / f"{number}.lock")
        file = self._folder / f"{number}.answer"
        while not lock.try_acquire():
            time.sleep(0.1)
        try:
            # A request that was held up on an old link may be done and forgotten by now.
            if self._is_replaced():
                return None
            if file.exists():
                kept, is_whole, _ = file.read_bytes().partition(b"\n")
                return kept if is_whole else dumps({"error": ForkyardError(UNKNOWN_FATE)})
            file.touch()
            answer = carry_out()
            with suppress(OSError):  # On a full disk, the answer can still be sent.
                file.write_bytes(answer + b"\n")
            return answer
        finally:
            lock.release()

    def cancel(self, number: int) -> None:
        """A file, as the process of an earlier link may be the one that carries it out."""
        with suppress(OSError):
            (self._folder / f"{number}.cancel").touch()

    def is_cancelled(self, number: int) -> bool:
        return (self._folder / f"{number}.cancel").exists()

    def forget(self, number: int) -> None:
        for suffix in ("answer", "cancel", "lock"):
            with suppress(OSError):
                (self._folder / f"{number}.{suffix}").unlink()

    def forget_all(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def _is_replaced(self) -> bool:
        links = (int(file.name.removeprefix("link-")) for file in self._folder.glob("link-*"))
        return max(links, default=0) != self._link
