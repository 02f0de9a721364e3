"""32 runs that each stream 50 events a second, with one conversation open in the window.

A second window, on other data, gives the stall of an idle window under the same load. Delays and
stalls have no target: on few cores they are mostly the wait for one.
"""

import os
import re
import sys
import time
from bisect import bisect_left
from itertools import accumulate
from math import inf
from pathlib import Path

import psutil
from sqlalchemy import select

from forkyard.ledger.schema import events
from forkyard.ledger.store import Ledger
from forkyard.projects.opening import open_project
from forkyard.system.processes import end_trees, working_in
from tests.benchmarks import streaming_agent
from tests.benchmarks.figures import limit, note, private_home
from tests.benchmarks.probing import figures_of, screen, start_probe
from tests.benchmarks.stored_runs import stored_runs
from tests.support.commands import wait_for
from tests.support.repos import make_repo
from tests.support.runs import Yard
from tests.support.scripted import register

RUNS, SECONDS = 32, 20
EACH = streaming_agent.PER_SECOND * SECONDS
STAMP = re.compile(r"#(\d+)@([\d.]+);")


def main():
    with private_home() as scratch, screen():
        other_data = stored_runs(10_000)
        (signals := scratch / "signals").mkdir()
        ledger = Ledger()
        yard = Yard(ledger, open_project(ledger, make_repo(scratch / "shop")))
        agent = [sys.executable, "-S", streaming_agent.__file__, str(signals), str(SECONDS)]
        yard.settings(author=register("streamer", kind="acp", command=agent), max_parallel=RUNS)
        try:
            runs = [yard.start(f"Stream {number}") for number in range(RUNS)]
            wait_for_files(signals, "ready", RUNS)
            windows = (
                start_probe("stream", signals, runs[0].id),
                start_probe("stream", signals, yard=other_data),
            )
            wait_for_files(signals, "ready", RUNS + 2)
            time.sleep(2)
            (signals / "go").touch()
            before = cpu_of_children()
            wait_for_files(signals, "sent", RUNS)
            used = cpu_of_children()
            time.sleep(2)
            (signals / "end").touch()
            busy, idle = map(figures_of, windows)
            assert all(yard.ended(run).status == "answered" for run in runs)
        finally:
            end_trees([*psutil.Process().children(), *working_in(scratch)], grace=1)
        seats = stored_stamps(ledger)
    report(seats, next(seat for seat in seats if runs[0].id in seat), busy, idle)
    share = {pid: 100 * (used[pid] - before[pid]) / SECONDS for pid in used.keys() & before.keys()}
    note("the window's CPU", share.pop(windows[0].pid), "% of a core")
    note("a worker's CPU", sorted(share.values())[len(share) // 2], "% of a core")


def wait_for_files(folder: Path, prefix, count):
    wait_for(lambda: len(list(folder.glob(f"{prefix}-*"))) == count, seconds=600)


def cpu_of_children():
    family = psutil.Process().children(recursive=True)
    own = (p for p in family if p.ppid() == os.getpid() or p.name().startswith("fy worker"))
    return {process.pid: sum(process.cpu_times()[:2]) for process in own}


def stored_stamps(ledger):
    """For each seat, the sequence number and sending time of each of its agent's events."""
    seats = {}
    kinds = ("seat.said", "seat.tool_started", "seat.tool_finished")
    with ledger.read() as db:
        for row in db.execute(select(events).where(events.c.kind.in_(kinds))):
            for number, sent in STAMP.findall(row.payload):
                seats.setdefault(row.subject, {})[int(number)] = row.seq, float(sent)
    return seats


def report(seats, shown_seat, busy, idle):
    limit("events lost", RUNS * EACH - sum(map(len, seats.values())), at_most=0)
    stamps = (stamp for seat in seats.values() for stamp in seat.values())
    arrival = slowest_of_99(busy["arrived"], stamps)
    note("99% of all events reach the UI thread within", arrival, "ms")
    painted = [
        (int(found[-1][0]), at) for text, at in busy["painted"] if (found := STAMP.findall(text))
    ]
    stamps = ((number, sent) for number, (_, sent) in seats[shown_seat].items())
    painting = slowest_of_99(painted, stamps)
    note("99% of the open run's events are painted within", painting, "ms")
    note("longest stall", 1000 * busy["stall"], "ms")
    note("longest stall of an idle window", 1000 * idle["stall"], "ms")


def slowest_of_99(reached, stamps):
    """`reached` says how far the window had got at each time; `stamps`, when each was sent."""
    places, times = list(accumulate((place for place, _ in reached), max)), [t for _, t in reached]
    delays = sorted([*times, inf][bisect_left(places, place)] - sent for place, sent in stamps)
    return 1000 * delays[len(delays) * 99 // 100]
