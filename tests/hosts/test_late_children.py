"""A child that starts while its command is being ended is ended too."""

import asyncio

import pytest

from forkyard.hosts.local import LocalHost
from forkyard.system import processes
from tests.system.children import WINDOWS, python, sleeper, started

pytestmark = pytest.mark.skipif(WINDOWS, reason="Windows has no SIGTERM handlers")

STARTS_A_CHILD_WHEN_ENDED = f"""
import os, pathlib, signal, subprocess, time
def leave(*_):
    subprocess.Popen({sleeper("child")!r})
    pathlib.Path("left").touch()
    os._exit(0)
signal.signal(signal.SIGTERM, leave)
pathlib.Path("parent").write_text(f"{{os.getpid()}}\\n")
time.sleep(600)
"""


@pytest.fixture
def fork(tmp_path):
    (folder := tmp_path / "fork").mkdir()
    yield folder
    processes.end_trees(processes.working_in(folder), grace=0)


def test_after_a_cancel(fork):
    async def cancel():
        process = await LocalHost().spawn(python(STARTS_A_CHILD_WHEN_ENDED), cwd=str(fork))
        started(fork / "parent")
        await process.end()

    asyncio.run(cancel())
    assert (fork / "left").exists()
    assert not list(processes.working_in(fork))


def test_after_a_time_limit(fork):
    with pytest.raises(TimeoutError):
        LocalHost().run(python(STARTS_A_CHILD_WHEN_ENDED), cwd=str(fork), timeout=3)
    assert (fork / "left").exists()
    assert not list(processes.working_in(fork))
