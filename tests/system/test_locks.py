import subprocess
import time

import psutil
import pytest
from filelock import Timeout

from forkyard.system import folders, locks
from forkyard.system.processes import is_running
from tests.support.commands import wait_for
from tests.system.children import python, sleeper, started

HOLD = """
import os, subprocess, sys
from forkyard.system import locks
print(os.getpid(), locks.process_name(), flush=True)
subprocess.call(sys.argv[1:], close_fds=False)
"""


@pytest.fixture
def holder(tmp_path):
    """A process that holds its own lock, and has started a child that would inherit all it can."""
    argv = python(HOLD, *sleeper(tmp_path / "child"))
    with subprocess.Popen(argv, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        # In a virtual environment on Windows, `process` is only a launcher.
        pid, name = process.stdout.readline().split()
        yield psutil.Process(int(pid)), name
        process.kill()


def test_a_killed_holder_is_dead_though_its_child_lives(holder, tmp_path):
    process, name = holder
    child = started(tmp_path / "child")
    assert locks.is_alive(name)
    process.kill()
    wait_for(lambda: not locks.is_alive(name))
    assert is_running(child)


def test_a_process_keeps_one_name_and_finds_itself_alive():
    name = locks.process_name()
    assert locks.process_name() == name
    # With POSIX record locks, the first probe would release the lock.
    assert locks.is_alive(name)
    assert locks.is_alive(name)


def test_probing_an_unknown_name_leaves_no_file():
    assert not locks.is_alive(None)
    assert not locks.is_alive("process-1-00000000")
    assert not list(folders.data("locks").iterdir())


def test_two_handles_in_one_process_exclude_each_other():
    with locks.named_lock("fork-1"), pytest.raises(Timeout):
        locks.named_lock("fork-1").acquire(blocking=False)
    assert not locks.is_held("fork-1")


def test_the_sweep_deletes_only_old_files_of_dead_processes(holder):
    _, alive = holder
    dead = folders.data("locks") / "process-1-00000000.lock"
    dead.touch()
    locks.sweep_dead_processes(older_than=time.time() - 3600)
    assert dead.exists()
    locks.sweep_dead_processes(older_than=time.time() + 3600)
    assert not dead.exists()
    assert locks.is_alive(alive)


def test_asking_who_works_is_no_work():
    """Or two processes that wait to migrate the database would wait for each other."""
    assert not locks.others_are_working()
    assert not list(folders.data("locks").glob("process-*"))
