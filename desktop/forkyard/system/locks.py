"""OS file locks. A lock that can be taken means that its holder died."""

import os
import sys
import threading
from contextlib import ExitStack, suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock

from forkyard.system import folders

if sys.platform != "win32":
    import fcntl

_own: dict[Path, tuple[str, BaseFileLock]] = {}
_own_guard = threading.Lock()


def named_lock(name: str) -> BaseFileLock:
    """A new handle on the lock `name`. Two handles exclude each other, even in one process."""
    return FileLock(folders.data("locks") / f"{name}.lock", thread_local=False)


class QuickLock:
    """For a lock that is tried many times a second: a try of a FileLock takes 0.4 ms."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._held = ExitStack()

    def try_acquire(self, *, shared: bool = False) -> bool:
        """Windows has no shared lock, and takes the whole."""
        with ExitStack() as held:
            try:
                if sys.platform == "win32":
                    held.enter_context(FileLock(self._path, thread_local=False, blocking=False))
                else:
                    file = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
                    held.callback(os.close, file)
                    fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
                    # A child that is just being started has the file open too.
                    held.callback(fcntl.flock, file, fcntl.LOCK_UN)
            except (TimeoutError, BlockingIOError):
                return False
            self._held = held.pop_all()
            return True

    def release(self) -> None:
        self._held.close()


def is_held(name: str) -> bool:
    path = folders.data_path() / "locks" / f"{name}.lock"
    if not path.exists():
        return False
    lock = QuickLock(path)
    is_free = lock.try_acquire(shared=True)
    lock.release()
    return not is_free


def process_name() -> str:
    """This process's name in claims. Its lock is held until the process ends."""
    home = folders.data()
    with _own_guard:
        if home not in _own:
            name = f"process-{os.getpid()}-{os.urandom(4).hex()}"
            lock = named_lock(name)
            lock.acquire()
            _own[home] = (name, lock)
        return _own[home][0]


def is_alive(process: str | None) -> bool:
    """Call it inside the write transaction, or two callers can take each other for the holder."""
    return process is not None and (process in _own_names() or is_held(process))


def _own_names() -> set[str]:
    return {name for name, _ in list(_own.values())}


def others_are_working() -> bool:
    """Whether any other Forkyard process has claimed something in this data folder."""
    names = {lock.stem for lock in folders.data("locks").glob("process-*.lock")}
    return any(map(is_alive, names - _own_names()))


def sweep_dead_processes(older_than: float) -> None:
    """Delete the lock files of dead processes. A new file may not be locked yet, hence the age."""
    folder = folders.data("locks")
    for path in (*folder.glob("process-*.lock"), *folder.glob("worker-*.lock")):
        with suppress(OSError):
            if path.stat().st_mtime < older_than and not is_held(path.stem):
                path.unlink()
