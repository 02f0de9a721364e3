"""Gets an agent's sign-in for the sandbox, without the token that renews it.

A refresh token works once, so a copy that spent one would sign the user out. Instead the user's
own program renews the sign-in, outside the sandbox, in its own store and under its own locks.
"""

import hashlib
import json
import logging
import os
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import IO, Any

import psutil

from forkyard.backends.common.wire import Json
from forkyard.system import folders
from forkyard.system.environment import DETACHED_VARIABLE
from forkyard.system.launcher import DETACHED
from forkyard.system.processes import end_trees

if sys.platform != "win32":
    import fcntl

log = logging.getLogger(__name__)

# Claude and Codex renew a token only in its last five minutes.
RENEWAL_WINDOW = 300
_LONGEST_SECONDS = 120
_RETRY_SECONDS = 10
_KEYRING_SECONDS = 2
# The shell has the lock as its stderr, and so holds it for just as long as the program runs.
_HOLDING = '"$@" 2>/dev/null; exit'


@dataclass(frozen=True)
class Renewal:
    """A command that makes the user's program renew its sign-in, and asks no model anything."""

    store: str  # Names the sign-in. One renewal of it runs at a time, across all runs.
    command: Sequence[str]
    env: Mapping[str, str]
    stdin: bytes = b""

    def if_due(self, is_due: Callable[[], bool]) -> None:
        """Blocks. After a try that did not help, as when offline, it pauses for a while."""
        if not is_due():
            return
        with suppress(OSError), self._turn() as lock:
            if abs(time.time() - os.fstat(lock.fileno()).st_mtime) > _RETRY_SECONDS and is_due():
                with self._running(lock, subprocess.DEVNULL):
                    pass
                if is_due():
                    log.warning("%s did not renew its sign-in.", self.command[0])
                    os.utime(lock.fileno())

    def answer(self, is_answer: Callable[[Json], bool]) -> Json:
        """Run the command now, and return one of the lines that it prints. Blocks."""
        with self._turn() as lock, self._running(lock, subprocess.PIPE) as output:
            return next(filter(is_answer, map(Json.parse, output or ())), Json())

    @contextmanager
    def _turn(self) -> Iterator[IO[bytes]]:
        name = hashlib.sha256(os.fsencode(self.store)).hexdigest()[:16]
        path = folders.data("locks") / f"sign-in-{name}.lock"
        with suppress(FileExistsError):
            path.touch(exist_ok=False)
            os.utime(path, (0, 0))  # Its time is that of the last try that failed.
        with path.open("ab") as lock:
            deadline = time.monotonic() + _LONGEST_SECONDS
            while not _try_to_lock(lock):
                if time.monotonic() > deadline:
                    raise TimeoutError(f"A renewal of the sign-in in {self.store} does not end.")
                time.sleep(0.05)
            yield lock

    @contextmanager
    def _running(self, lock: IO[bytes], stdout: int) -> Iterator[IO[bytes] | None]:
        # Detached, as a program that is ended in mid-renewal loses the new token.
        with subprocess.Popen(
            ["/bin/sh", "-c", _HOLDING, "sh", *map(os.path.expanduser, self.command)],
            cwd="/",  # A project in this process's folder could configure the program.
            env={**self.env, DETACHED_VARIABLE: str(folders.data_path())},
            stdin=subprocess.PIPE,
            stdout=stdout,
            stderr=lock,
            bufsize=0,
            **DETACHED,
        ) as process:
            assert process.stdin
            watchdog = threading.Timer(_LONGEST_SECONDS, end_trees, [[psutil.Process(process.pid)]])
            watchdog.daemon = True
            watchdog.start()
            try:
                with suppress(BrokenPipeError):
                    process.stdin.write(self.stdin)
                yield process.stdout
            finally:
                process.communicate()
                watchdog.cancel()


def _try_to_lock(file: IO[bytes]) -> bool:
    """Unlike Forkyard's other locks, this one is never undone: it ends with the last open file."""
    with suppress(BlockingIOError):
        if sys.platform != "win32":
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False


def ends_within(seconds: float, expiry: float | None) -> bool:
    return bool(expiry and expiry - time.time() < seconds)


def without_refresh_tokens(sign_in: Json, blank: str | None) -> bytes | None:
    """`blank` is what the program takes for no token. Those of MCP servers go too."""

    def cleaned(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        names = ("refreshToken", "refresh_token")
        return {name: blank if name in names else cleaned(inner) for name, inner in value.items()}

    return json.dumps(cleaned(sign_in.raw)).encode() if sign_in.fields else None


def keyring_item(service: str, account: str) -> str:
    """A secret in the Keychain or the desktop's keyring, or nothing. Blocks."""
    return _keyring_item(service, account, time.monotonic() // _KEYRING_SECONDS)


@lru_cache(8)
def _keyring_item(service: str, account: str, period: float) -> str:
    command = ["secret-tool", "lookup", "service", service, "account", account]
    if sys.platform == "darwin":
        command = ["security", "find-generic-password", "-w", "-s", service, "-a", account]
    if shutil.which(command[0]):
        with suppress(subprocess.SubprocessError):
            done = subprocess.run(command, capture_output=True, timeout=60, check=True)
            return done.stdout.decode(errors="replace").strip()
    return ""
