"""The window's start with 100,000 runs stored, beside a bare window and a tenth of the data."""

import os
from statistics import median
from unittest import mock

from tests.benchmarks.figures import note, private_home, ratio
from tests.benchmarks.probing import probe, screen
from tests.benchmarks.stored_runs import stored_runs
from tests.benchmarks.supervisor import serving
from tests.benchmarks.window_scripts import FILTERS

ROUNDS = 11
AS_MANY = {"ticket 4242": "ticket 424"}  # Finds as many runs in a tenth of the data.


def main():
    with private_home(), screen():
        yards = stored_runs(100_000), stored_runs(10_000)
        rounds = [
            [probe("bare"), *(probe("start", yard=yard) for yard in yards)]
            for _ in range(1 + ROUNDS)
        ]
        with mock.patch.dict(os.environ, FORKYARD_HOME=str(yards[0])), serving():
            served = [probe("start") | {"bare": probe("bare")["shown"]} for _ in range(ROUNDS)]
    bare, full, tenth = (
        {name: median(each[name] for each in column) for name in column[0]}
        for column in zip(*rounds[1:], strict=True)
    )
    ratio("window shown", full["shown"], bare["shown"], at_most=2, of="a bare window")
    ratio("run list filled", full["listed"], bare["shown"], at_most=6, of="a bare window")
    first, whole, beside = (
        median(each[name] for each in served) for name in ("first list", "listed", "bare")
    )
    ratio("run list painted, with a supervisor", first, beside, at_most=3, of="a bare window")
    note("the window's own list, with a supervisor", whole, "s")
    note("every dock filled", full["settled"], "s")
    ratio("memory", full["memory"], bare["memory"], at_most=3, unit="MB", of="a bare window")
    note("memory with helper processes", full["with helpers"], "MB")
    ratio("growth of start-up", full["listed"], tenth["listed"], at_most=1.5, of="a tenth")
    for text in FILTERS:
        times = 1000 * full[f"filter {text}"], 1000 * tenth[f"filter {AS_MANY.get(text, text)}"]
        ratio(f'growth of filtering by "{text}"', *times, at_most=1.5, unit="ms", of="a tenth")
