"""What a list, a new run and a waiting run cost with 300 runs and forks, beside 30."""

import os
import subprocess
import time

import psutil

from forkyard.forks.remove.cleanup import find_candidates
from forkyard.ledger.store import Ledger
from forkyard.merging.requests import MergeOptions, enqueue_all, wait_for_merges
from forkyard.presence.pausing import pause, unpause
from forkyard.projects.opening import open_project
from forkyard.runs.actions import cancel_all
from forkyard.system.processes import working_in
from tests.benchmarks.figures import limit, medians, private_home, ratio, seconds
from tests.benchmarks.supervisor import cpu_of
from tests.support.commands import FORKYARD, forkyard
from tests.support.repos import make_repo
from tests.support.runs import Yard
from tests.support.scripted import rule


def add_runs(yard, first, last):
    """One in four edits the same file. Every second one is merged."""
    found = [yard.run(f"{'a.txt' if n % 4 == 0 else n} {n}") for n in range(first, last)]
    chosen = [run.id for n, run in enumerate(found, first) if n % 2]
    queued, _ = enqueue_all(yard.ledger, chosen, MergeOptions())
    wait_for_merges(yard.ledger, queued, lambda step: None)


def waiting_cpu(yard, queued):
    """The CPU of a `forkyard run` and the supervisor, over 10 seconds behind so many runs."""
    pause(yard.ledger, None)
    ahead = [yard.start("queued 1") for _ in range(queued)]
    quiet = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
    with psutil.Popen([*FORKYARD, "run", "last 1"], cwd=yard.repo, **quiet):
        time.sleep(3)
        before = cpu_of(waiting := list(working_in(yard.repo.parent)))
        time.sleep(10)
        used = cpu_of(waiting) - before
        cancel_all(yard.ledger, ahead)
        unpause(yard.ledger, None)
    return used


def costs(yard, count):
    forkyard("forks", "list")
    [listing] = medians(lambda: seconds(lambda: forkyard("forks", "list")))
    [running] = medians(lambda: seconds(lambda: forkyard("run", "new 1", cwd=yard.repo)))
    return listing, running, waiting_cpu(yard, count)


def main():
    with private_home() as scratch:
        ledger = Ledger()
        yard = Yard(ledger, open_project(ledger, make_repo(scratch / "shop")))
        yard.author(rule(r"^(\S+) (\S+)", {"write": "{{1}}", "content": "{{2}}\n"}))
        add_runs(yard, 0, 30)
        small = costs(yard, 30)
        add_runs(yard, 30, 300)
        names = ("a repeated `forks list`", "a new run", "a waiting run's CPU")
        for name, value, baseline in zip(names, costs(yard, 300), small, strict=True):
            ratio(name, value, baseline, at_most=1.5, of="with 30")
        os.environ["GIT_TRACE"] = str(trace := scratch / "trace")
        find_candidates(ledger, yard.project.id)
        calls = trace.read_text().count("built-in: git") / 300
        limit("git processes for each fork in a clean-up's listing", calls, at_most=3)
