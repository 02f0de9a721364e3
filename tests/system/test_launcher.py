import asyncio
import os
import subprocess
from pathlib import Path

import pytest

from forkyard import __version__
from forkyard.hosts.local import LocalHost
from forkyard.system import folders, launcher
from forkyard.system.errors import ForkyardError
from forkyard.system.helper import Helper
from forkyard.system.processes import is_running
from tests.system.children import python, sleeper, started

# Starts its arguments as the window, or a lead's `forkyard mcp`, starts a worker.
START_WORKER = """
import sys, time
from forkyard.system import launcher
launcher.own_command = lambda: sys.argv[1:]
launcher.start_detached()
time.sleep(600)
"""


@pytest.fixture
def helper():
    helper = Helper()
    yield helper
    helper.stop()


def test_a_projects_own_modules_are_not_imported(tmp_path):
    for name in ("click.py", "forkyard.py"):
        (tmp_path / name).write_text("raise SystemExit('the project was imported')")
    done = subprocess.run(launcher.own_command("--version"), cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    assert __version__.encode() in done.stdout


def test_own_processes_work_in_the_data_folder_and_belong_to_no_fork(helper, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.environ.update(FORKYARD_HOME="relative", FORKYARD_FORK="f1")
    assert Path(helper.call(os.getcwd)) == helper.call(folders.data) == tmp_path / "relative"
    assert helper.call(os.getenv, "FORKYARD_FORK") is None


def test_the_helper_carries_any_bytes_and_survives_prints_and_errors(helper):
    every_byte = bytes(range(256)) * 1000
    assert helper.call(print, "a stray line", flush=True) is None
    with pytest.raises(ForkyardError, match="ValueError"):
        helper.call(int, "many")
    assert helper.call(bytes, every_byte) == every_byte


@pytest.mark.cold
def test_a_worker_outlives_the_agent_that_started_it(tmp_path):
    fork = tmp_path / "fork"
    fork.mkdir()
    host = LocalHost("f1", fork)

    async def scenario():
        argv = python(START_WORKER, *sleeper(tmp_path / "worker"))
        agent = await host.spawn(argv, cwd=str(fork))
        worker = await asyncio.to_thread(started, tmp_path / "worker")
        await agent.end()
        host.end_processes()
        assert agent.exit_code is not None
        return worker

    assert is_running(asyncio.run(scenario()))
