"""Detached processes of which one at a time is wanted, such as a merge queue's."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil
from filelock import Timeout

from forkyard.system import folders, locks
from forkyard.system.launcher import start_detached
from forkyard.system.processes import is_running


def ensure_driver(name: str, *arguments: str) -> None:
    """Start `forkyard ARGUMENTS`, unless one is at work or on its way. A spare one only exits."""
    if locks.is_held(name):
        return
    with suppress(OSError, ValueError, psutil.Error):
        starting = psutil.Process(int(_starter(name).read_text()))
        if (
            is_running(starting)
            and abs(starting.create_time() - _starter(name).stat().st_mtime) < 5
        ):
            return
    _starter(name).write_text(str(start_detached(*arguments).pid))


def be_driver(name: str, has_work: Callable[[], bool], work: Callable[[], None]) -> None:
    # Work that came while the lock was held started no other, so look again once it is free.
    while True:
        try:
            with locks.named_lock(name).acquire(timeout=0.5):
                _starter(name).unlink(missing_ok=True)
                work()
        except Timeout:
            return
        if not has_work():
            return


def _starter(name: str) -> Path:
    return folders.data("locks") / f"{name}.starting"
