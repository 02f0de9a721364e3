import asyncio
import os
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forkyard.hosts.interface import ProgramMissingError, read_lines
from forkyard.hosts.local import LocalHost
from forkyard.system.errors import ForkyardError
from forkyard.system.processes import working_in
from tests.system.children import ECHO, WINDOWS, python, sleeper, starting, typed

PROMPT = 'Fix "a" & %PATH% $HOME ^|<>\r\nthen 資料\x1a\n'.encode() * 1000


def write_agent(folder, command):
    """`codex` as a package manager installs it: a batch file, or a shell script."""
    folder.mkdir()
    (folder / "codex").write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    (folder / "codex").chmod(0o755)
    (folder / "codex.cmd").write_text(f"@{command} %*\n")
    return folder / ("codex.cmd" if WINDOWS else "codex")


@pytest.mark.parametrize("by_path", [False, True])
def test_a_long_prompt_reaches_a_shim_in_a_folder_with_a_space_unchanged(tmp_path, by_path):
    agent = write_agent(tmp_path / "A B", typed(tmp_path, ECHO))
    if not by_path:
        os.environ["PATH"] = f"{agent.parent}{os.pathsep}{os.environ['PATH']}"
    host, argv = LocalHost(), [str(agent) if by_path else "codex", "app-server"]

    async def through_spawn():
        process = await host.spawn(argv, cwd=str(tmp_path))
        process.stdin.write(PROMPT)
        process.stdin.close()
        answer = await process.stdout.read()
        await process.end()
        return answer

    assert len(PROMPT) >= 40_000
    assert host.which(argv[0]) == str(agent)
    assert host.run(argv, cwd=str(tmp_path), stdin=PROMPT).stdout == PROMPT
    assert asyncio.run(through_spawn()) == PROMPT


def test_a_program_in_the_projects_folder_does_not_stand_in_for_a_missing_one(
    tmp_path, monkeypatch
):
    agent = write_agent(tmp_path / "project", "echo")
    monkeypatch.chdir(agent.parent)
    with pytest.raises(ProgramMissingError, match='"codex" is not installed'):
        LocalHost().run(["codex"], cwd=str(agent.parent))


def test_a_folder_that_is_gone_is_named(tmp_path):
    with pytest.raises(ForkyardError, match="gone no longer exists"):
        LocalHost().run([sys.executable], cwd=str(tmp_path / "gone"))


def test_a_short_command_past_its_limit_is_ended_with_its_children(tmp_path):
    (tmp_path / "fork").mkdir()
    argv = python(starting(sleeper("child")))
    with pytest.raises(TimeoutError, match="did not finish in 2 seconds"):
        LocalHost().run(argv, cwd=str(tmp_path / "fork"), timeout=2)
    assert not list(working_in(tmp_path / "fork"))


@given(st.lists(st.text("ab\n", max_size=12).map(str.encode), max_size=8))
def test_lines_do_not_depend_on_how_they_arrive_and_long_ones_are_skipped(chunks):
    async def read():
        stream, lines = asyncio.StreamReader(), []

        async def feed():
            for chunk in chunks:
                stream.feed_data(chunk)
                await asyncio.sleep(0)
            stream.feed_eof()

        feeding = asyncio.create_task(feed())
        async for line in read_lines(stream, lambda: lines.append(None), limit=4):
            lines.append(line)
        await feeding
        return lines

    expected = [line if len(line) <= 4 else None for line in b"".join(chunks).splitlines()]
    assert asyncio.run(read()) == expected
