import asyncio
import json
import subprocess
import time

import pytest

from forkyard.hosts.local import LocalHost
from forkyard.hosts.logged_command import log_tail, run_logged
from forkyard.system.processes import is_running, working_in
from tests.system.children import await_end, python, sleeper, started, starting, typed

FLOOD = """
import sys
for number in range(200):
    sys.stdout.buffer.write(b"x" * 1_000_000)
sys.stdout.buffer.write(b"the end")
"""
# In a process of its own, whose peak memory says something.
MEASURE = """
import asyncio, pathlib, psutil, sys
from forkyard.hosts.local import LocalHost
from forkyard.hosts.logged_command import run_logged
async def main():
    own = psutil.Process()
    before = peak = own.memory_info().rss
    log = pathlib.Path("log")
    task = asyncio.create_task(run_logged(LocalHost(), sys.argv[1], cwd=".", log=log, timeout=None))
    while not task.done():
        await asyncio.wait([task], timeout=0.005)
        peak = max(peak, own.memory_info().rss)
    print([task.result().exit_code, peak - before])
asyncio.run(main())
"""


@pytest.fixture
def fork(tmp_path):
    (tmp_path / "fork").mkdir()
    return tmp_path / "fork"


def logged(fork, command, timeout=None, log="log"):
    return run_logged(LocalHost(), command, cwd=str(fork), log=fork / log, timeout=timeout)


def test_both_streams_and_the_status_of_a_command_with_quotes(fork):
    code = "import os, sys; print(sys.argv[1], flush=True); os.write(2, b'err'); sys.exit(3)"
    result = asyncio.run(logged(fork, typed(fork, code, "two words & more")))
    assert result.exit_code == 3
    assert (fork / "log").read_text().splitlines() == ["two words & more", "err"]


def test_every_line_of_a_command_runs(fork):
    assert asyncio.run(logged(fork, "echo one\n\necho two\nexit 4")).exit_code == 4
    assert (fork / "log").read_text().split() == ["one", "two"]


def test_200_mb_of_output_keeps_its_start_and_end_on_disk_and_is_not_in_memory(fork):
    exit_code, growth = json.loads(
        subprocess.check_output(python(MEASURE, typed(fork, FLOOD)), cwd=fork)
    )
    assert exit_code == 0
    assert growth < 100_000_000
    assert (fork / "log").stat().st_size == pytest.approx(64_000_000, abs=100)
    assert log_tail(fork / "log", 8).endswith("\nxthe end")


def test_the_time_limit_ends_the_command(fork):
    result = asyncio.run(logged(fork, typed(fork, starting(sleeper("child"))), timeout=1))
    assert result.exit_code is None
    assert not list(working_in(fork))


def test_cancelling_ends_a_grandchild_that_ignores_sigterm(fork):
    async def scenario():
        command = typed(fork, starting(sleeper("grandchild", "--stubborn")))
        task = asyncio.create_task(logged(fork, command))
        grandchild = await asyncio.to_thread(started, fork / "grandchild")
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        await_end(grandchild)

    asyncio.run(scenario())


def test_a_server_left_in_the_background_does_not_hold_the_command_up(fork):
    result = asyncio.run(logged(fork, typed(fork, starting(sleeper("server"), stay=False))))
    assert result.exit_code == 0
    assert is_running(started(fork / "server"))


def test_a_log_that_cannot_be_written_ends_the_command(fork):
    with pytest.raises(FileNotFoundError):
        asyncio.run(logged(fork, typed(fork, "import time; time.sleep(600)"), log="gone/log"))
    assert not list(working_in(fork))


def test_the_tail_is_plain_text(tmp_path):
    (tmp_path / "log").write_bytes(b"\x1b[31mred\x1b[0m \xff\n")
    assert log_tail(tmp_path / "log") == "red \ufffd"
    assert log_tail(tmp_path / "none") == ""


@pytest.mark.parametrize("steps", range(1, 7))
def test_a_cancel_at_any_step_of_the_start_ends_the_command_and_its_child(fork, steps):
    async def cancel():
        task = asyncio.create_task(logged(fork, typed(fork, starting(sleeper("child")))))
        for _ in range(steps):
            await asyncio.sleep(0)
        time.sleep(0.5)  # Holds the loop at this step while the command starts its child.
        task.cancel()
        assert (await asyncio.wait([task], timeout=20))[0], "the cancel waits for the child"
        assert task.cancelled()

    asyncio.run(cancel())
    assert not list(working_in(fork))
