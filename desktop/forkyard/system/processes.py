"""Finding and ending the processes that were started for a fork.

Agents outlive a killed worker, and their commands leave the process group. So each child is
recorded in a file, which works while the database is locked, and carries FORKYARD_FORK.
"""

import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from forkyard.system import folders
from forkyard.system.environment import DETACHED_VARIABLE, FOLDER_VARIABLE, FORK_VARIABLE
from forkyard.system.loaded_parent import callers

GRACE_SECONDS = 3.0
_GONE = (psutil.Error, OSError)


def record_child(tag: str, pid: int) -> None:
    with suppress(psutil.Error), _records(tag).open("a") as file:
        file.write(f"{pid} {_start_stamp(psutil.Process(pid))}\n")


def end_tagged(tag: str, folder: Path) -> None:
    """End the recorded children of `tag`, their descendants, and their strays."""
    _end_all(lambda: [*_recorded(tag), *_strays(tag, folder)])
    _records(tag).unlink(missing_ok=True)


def end_session(leader: int) -> None:
    """End what is left in a POSIX session, right after its leader was ended."""
    _end_all(lambda: list(filter(is_running, in_session(leader))))


def _end_all(find: Callable[[], list[psutil.Process]]) -> None:
    # A process can start another while it is being ended, so look until nothing is left.
    for _ in range(3):
        if not (found := find()):
            break
        end_trees(found)


def _strays(tag: str, folder: Path) -> Iterator[psutil.Process]:
    inside = _prefix(folder)
    for process in psutil.process_iter():
        with suppress(*_GONE):
            variables = process.environ()
            if variables.get(FORK_VARIABLE) != tag or process.pid == os.getpid():
                continue
            if variables.get(FOLDER_VARIABLE) == str(folder) or _works_in(process, inside):
                yield process


def working_in(folder: Path) -> Iterator[psutil.Process]:
    """Other processes whose working folder is inside `folder`."""
    inside = _prefix(folder)
    for process in psutil.process_iter():
        with suppress(*_GONE):
            if _works_in(process, inside) and process.pid not in (os.getpid(), *callers):
                yield process


def _prefix(folder: Path) -> str:
    return os.path.normcase(folder.resolve()) + os.sep


def _works_in(process: psutil.Process, prefix: str) -> bool:
    return (os.path.normcase(process.cwd().removesuffix(" (deleted)")) + os.sep).startswith(prefix)


def with_descendants(roots: Iterable[psutil.Process]) -> set[psutil.Process]:
    """Leaves out workers below the roots: a run that a lead started outlives the lead's turn."""
    family = set()
    for root in roots:
        family.add(root)
        with suppress(*_GONE):
            below = set(root.children(recursive=True))
            for worker in list(filter(_is_detached, below)):
                with suppress(*_GONE):
                    below -= {worker, *worker.children(recursive=True)}
            family |= below
    return family


def in_session(leader: int) -> list[psutil.Process]:
    """The members of a POSIX session, which include orphans that no parent leads to."""
    members: list[psutil.Process] = []
    if sys.platform != "win32":
        for pid in psutil.pids():
            with suppress(*_GONE):
                if os.getsid(pid) == leader:
                    members.append(psutil.Process(pid))
    return members


def end_trees(roots: Iterable[psutil.Process], grace: float = GRACE_SECONDS) -> None:
    """Ask the processes and their descendants to end, then kill those that stay."""
    family = with_descendants(roots)
    for process in family:
        with suppress(*_GONE):
            process.terminate()
    if stubborn := _await_exit(family, grace):
        stubborn = with_descendants(stubborn)
        for process in stubborn:
            with suppress(*_GONE):
                process.kill()
        _await_exit(stubborn, 2)


def is_running(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except _GONE:
        return False


def _await_exit(family: set[psutil.Process], seconds: float) -> set[psutil.Process]:
    # psutil.wait_procs would reap children that asyncio is waiting for.
    deadline = time.monotonic() + seconds
    while (family := set(filter(is_running, family))) and time.monotonic() < deadline:
        time.sleep(0.02)
    return family


def _records(tag: str) -> Path:
    return folders.data("children") / tag


def _start_stamp(process: psutil.Process) -> float:
    # Linux derives the start time from the boot time, which moves when the clock is set.
    return process.create_time() - (psutil.boot_time() if psutil.LINUX else 0)


def _recorded(tag: str) -> Iterator[psutil.Process]:
    try:
        lines = _records(tag).read_text().splitlines()
    except FileNotFoundError:
        return
    for line in lines:
        with suppress(ValueError, *_GONE):
            pid, stamp = line.split()
            process = psutil.Process(int(pid))
            if abs(_start_stamp(process) - float(stamp)) < 0.05 and is_running(process):
                yield process


def _is_detached(process: psutil.Process) -> bool:
    marked = _variable(process, DETACHED_VARIABLE)
    return marked is not None and marked == str(folders.data_path())


def _variable(process: psutil.Process, name: str) -> str | None:
    try:
        return process.environ().get(name)
    except _GONE:
        return None
