import os
import signal
import subprocess
import sys

import psutil
import pytest

from forkyard.system import loaded_parent
from forkyard.system.processes import is_running, working_in
from tests.support.commands import FORKYARD, forkyard, wait_for

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks.")


def imports_of(*arguments, under=()):
    command = [*under, sys.executable, "-X", "importtime", *FORKYARD[1:], *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stderr


def test_a_command_that_is_handed_over_imports_none_of_the_core():
    imported = imports_of("runs")
    assert not [name for name in ("sqlalchemy", "pydantic", "click") if name in imported]


def test_a_caller_in_other_namespaces_runs_its_command_itself():
    assert "sqlalchemy" in imports_of("runs", under=["unshare", "-Ur"])


def test_a_command_runs_by_itself_when_the_parent_is_gone(tmp_path):
    (tmp_path / "stale").touch()
    os.environ[loaded_parent.SOCKET_VARIABLE] = str(tmp_path / "stale")
    assert forkyard("runs", "--json").stdout == "[]\n"


def test_another_release_is_not_served(monkeypatch):
    monkeypatch.setattr("forkyard.__version__", "9.0.0")
    assert not loaded_parent.fork_command(["runs"], os.environ, ".", (0, 1, 2))


@pytest.fixture
def waiting(tmp_path):
    """A command that waits for its prompt on stdin, and the child that runs it."""
    command = ["prlimit", "--nofile=321", *FORKYARD, "run", "-"]
    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.PIPE, umask=0o027) as caller:
        [child] = wait_for(lambda: [p for p in working_in(tmp_path) if p.name() == "fy run"])
        wait_for(lambda: catches(caller.pid, signal.SIGTSTP))
        yield caller, child
        caller.kill()


def status_of(pid, name):
    with open(f"/proc/{pid}/status") as status:
        return next(line.split()[1] for line in status if line.startswith(name))


def catches(pid, number):
    return int(status_of(pid, "SigCgt"), 16) >> (number - 1) & 1


def test_the_child_has_its_callers_limits_and_is_suspended_and_killed_with_it(waiting):
    caller, child = waiting
    assert child.rlimit(psutil.RLIMIT_NOFILE) == (321, 321)
    assert status_of(child.pid, "Umask") == "0027"
    caller.send_signal(signal.SIGTSTP)
    wait_for(lambda: child.status() == psutil.STATUS_STOPPED)
    caller.kill()
    wait_for(lambda: not is_running(child))


def test_a_signal_ends_both_as_it_would_end_one(waiting):
    caller, child = waiting
    caller.terminate()
    assert caller.wait() == -signal.SIGTERM
    wait_for(lambda: not is_running(child))
