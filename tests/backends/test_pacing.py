import asyncio
import sys

import pytest

from forkyard.backends.common import pacing
from forkyard.backends.common.pacing import PacedReader
from forkyard.hosts.interface import read_lines
from forkyard.hosts.local import LocalHost

ECHO = "import sys\nfor line in sys.stdin: print('x' * int(line), flush=True)"


@pytest.fixture
def echo(tmp_path, monkeypatch):
    """`echo(talk)` runs talk(ask, reader). `ask(n)` has the program print a line of n letters."""
    monkeypatch.setattr(pacing, "REST_SECONDS", 1)
    monkeypatch.setattr(pacing, "TRICKLE_READS", 3)

    async def run(talk):
        process = await LocalHost().spawn([sys.executable, "-c", ECHO], cwd=str(tmp_path))
        reader = PacedReader(process.stdout)
        lines = read_lines(reader, pytest.fail)

        async def ask(size):
            process.stdin.write(b"%d\n" % size)
            assert await anext(lines) == b"x" * size

        try:
            await talk(ask, reader)
            process.stdin.close()
            assert [line async for line in lines] == []
        finally:
            await process.end()

    return lambda talk: asyncio.run(run(talk))


def test_a_trickle_rests_and_neither_a_flood_after_it_nor_the_end_is_lost(echo):
    async def talk(ask, reader):
        for size in (5_000_000, 1):
            while not reader.is_resting:
                await ask(1)
            await ask(size)

    echo(talk)


def test_replies_are_not_held_back(echo):
    async def talk(ask, reader):
        for _ in range(20):
            reader.expect_reply()
            await ask(1)
            assert not reader.is_resting

    echo(talk)
