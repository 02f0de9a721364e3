"""A fork's lock. Turns, gates and removal each hold it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import Timeout

from forkyard.forks.records import Fork
from forkyard.system import folders, locks
from forkyard.system.errors import ForkyardError


class ForkInUseError(ForkyardError):
    pass


@contextmanager
def fork_lock(fork: Fork) -> Iterator[None]:
    lock = locks.named_lock(f"fork-{fork.id}")
    try:
        lock.acquire(timeout=0.5, poll_interval=0.01)  # is_in_use holds it for an instant.
    except Timeout:
        raise ForkInUseError(
            f'The fork "{fork.name}" is in use: an agent is mid-turn there, or its gate is '
            "running. Wait for that to end, or cancel the run."
        ) from None
    try:
        yield
    finally:
        lock.release()


def is_in_use(fork: Fork) -> bool:
    return locks.is_held(f"fork-{fork.id}")


@contextmanager
def shell_lock(fork: Fork) -> Iterator[None]:
    """Held by each of the user's shells in a remote fork."""
    lock = locks.named_lock(f"shell-{fork.id}.{os.getpid()}")
    try:
        with lock:
            yield
    finally:
        Path(lock.lock_file).unlink(missing_ok=True)


def has_shell(fork: Fork) -> bool:
    found = folders.data("locks").glob(f"shell-{fork.id}.*.lock")
    return any(locks.is_held(path.stem) for path in found)
