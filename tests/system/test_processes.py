import asyncio
import os
import subprocess

import pytest

from forkyard.hosts.local import LocalHost
from forkyard.system import folders, processes
from forkyard.system.processes import is_running
from tests.system.children import WINDOWS, await_end, python, sleeper, started, starting

APART = {} if WINDOWS else {"start_new_session": True}
# A worker that starts its arguments as an agent in the fork f1.
WORKER = """
import asyncio, os, pathlib, sys
from forkyard.hosts.local import LocalHost
async def main():
    agent = await LocalHost("f1", pathlib.Path(sys.argv[1])).spawn(sys.argv[2:], cwd=sys.argv[1])
    pathlib.Path("worker").write_text(f"{os.getpid()}\\n")
    await agent.wait()
asyncio.run(main())
"""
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
needs_sigterm = pytest.mark.skipif(WINDOWS, reason="Windows has no SIGTERM handlers")


@pytest.fixture
def fork(tmp_path):
    (tmp_path / "fork").mkdir()
    return tmp_path / "fork"


def test_ending_reaches_a_grandchild_that_left_the_group_and_ignores_sigterm(fork):
    async def scenario():
        code = starting(sleeper("grandchild", "--stubborn"), **APART)
        agent = await LocalHost().spawn(python(code), cwd=str(fork))
        grandchild = await asyncio.to_thread(started, fork / "grandchild")
        await agent.end()
        await agent.end()
        assert agent.exit_code is not None
        assert not is_running(grandchild)

    asyncio.run(scenario())


def test_ending_reaches_an_orphan(fork):
    async def scenario():
        middle = python(starting(sleeper("orphan"), stay=False))
        code = f"import subprocess; subprocess.call({middle!r}); print(flush=True); input()"
        agent = await LocalHost().spawn(python(code), cwd=str(fork))
        await agent.stdout.readline()
        orphan = await asyncio.to_thread(started, fork / "orphan")
        await agent.end()
        await_end(orphan)

    asyncio.run(scenario())


@needs_sigterm
def test_a_cancel_also_ends_a_child_that_starts_meanwhile(fork):
    async def cancel():
        process = await LocalHost().spawn(python(STARTS_A_CHILD_WHEN_ENDED), cwd=str(fork))
        started(fork / "parent")
        await process.end()

    asyncio.run(cancel())
    assert (fork / "left").exists()
    assert not list(processes.working_in(fork))


@needs_sigterm
def test_a_time_limit_also_ends_a_child_that_starts_meanwhile(fork):
    with pytest.raises(TimeoutError):
        LocalHost().run(python(STARTS_A_CHILD_WHEN_ENDED), cwd=str(fork), timeout=3)
    assert (fork / "left").exists()
    assert not list(processes.working_in(fork))


def test_a_killed_workers_agent_and_its_commands_are_ended(fork, tmp_path):
    agent = python(starting(sleeper("command"), **APART))
    with subprocess.Popen(python(WORKER, fork, *agent), cwd=tmp_path):
        command = started(fork / "command")
        started(tmp_path / "worker").kill()
    if not WINDOWS:  # There the job ends them with the worker.
        assert is_running(command)
        processes.end_tagged("f1", fork)
    await_end(command)
    assert not list(processes.working_in(fork))


def test_a_stray_is_ended_but_not_the_users_shell_nor_another_forks_process(fork):
    for name, tag in (("stray", "f1"), ("shell", None), ("other", "f2")):
        subprocess.Popen(sleeper(name), cwd=fork, env=LocalHost(tag).environment)
    stray, shell, other = (started(fork / name) for name in ("stray", "shell", "other"))
    processes.end_tagged("f1", fork)
    assert not is_running(stray)
    assert {shell, other} <= set(processes.working_in(fork))


def test_a_record_ends_a_child_anywhere_but_not_a_newer_process_with_its_id(fork, tmp_path):
    for name in ("child", "newer"):
        subprocess.Popen(sleeper(name), cwd=tmp_path, env=os.environ)
    child, newer = started(tmp_path / "child"), started(tmp_path / "newer")
    (folders.data("children") / "f1").write_text(f"{newer.pid} 1.0\nhalf a li\n\n")
    processes.record_child("f1", child.pid)
    processes.end_tagged("f1", fork)
    assert (is_running(child), is_running(newer)) == (False, True)
