"""Schedules, runs and alerts on a fast clock, while the supervisor must stay the same size.

It takes two hours, or SOAK_SECONDS.
"""

import os
import sys
import time
from collections import Counter
from contextlib import closing
from statistics import median

from forkyard.forks.records import list_forks
from forkyard.ledger.store import Ledger
from forkyard.projects.opening import open_project
from forkyard.runs.records import list_runs
from forkyard.schedules import actions
from forkyard.system import folders
from forkyard.system.logs import SIZE_LIMIT
from forkyard.system.processes import end_trees, working_in
from tests.benchmarks.figures import limit, note, private_home
from tests.benchmarks.supervisor import serving
from tests.support.commands import forkyard
from tests.support.listener import Listener
from tests.support.repos import make_repo
from tests.support.runs import DONE, Yard
from tests.support.scripted import register, rule

SECONDS = float(os.environ.get("SOAK_SECONDS", 7200))
SPEED = 600
# Every Python process that is started imports this.
FAST_CLOCK = """
import time
real = time.time
time.time = lambda: {start} + (real() - {start}) * {speed}
"""


def add_schedules(yard):
    """One changes nothing, one merges, and one fails each time, and is resumed when paused."""
    yard.author(rule("", DONE))
    adds = register("adds", kind="command", command=["sh", "-c", "echo $$ >>count.txt"])
    for name, options in {
        "quiet": (),
        "merges": ("--author", adds, "--merge", "--check", "true"),
        "fails": ("--author", adds, "--attempts", "1", "--check", "false"),
    }.items():
        forkyard("schedules", "add", name, "--cron", "0 */6 * * *", *options, name, cwd=yard.repo)


def sample(process):
    handles = process.num_handles() if os.name == "nt" else process.num_fds()
    return process.memory_info().rss / 1e6, handles, process.num_threads()


def main():
    with private_home() as scratch, Listener() as service:
        start = time.time()
        (scratch / "sitecustomize.py").write_text(FAST_CLOCK.format(start=start, speed=SPEED))
        os.environ["PYTHONPATH"] = str(scratch)
        with closing(Ledger(lambda: start + (time.time() - start) * SPEED)) as ledger:
            yard = Yard(ledger, open_project(ledger, make_repo(scratch / "shop")))
            yard.settings(alerts=[service.address])
            try:
                with serving() as supervisor:
                    add_schedules(yard)
                    samples, end = [], time.monotonic() + SECONDS
                    while time.monotonic() < end:
                        time.sleep(2)
                        samples.append(sample(supervisor))
                        if len(samples) % 60 == 0:
                            print("MB, descriptors, threads:", samples[-1], file=sys.stderr)
                        if actions.get(ledger, "fails").is_paused:
                            actions.resume(ledger, "fails")
                    report(ledger, service, samples)
            finally:
                end_trees(list(working_in(scratch)), grace=0)


def report(ledger, service, samples):
    with ledger.read() as db:
        runs, forks = list_runs(db), list_forks(db, statuses=["active"])
    counts = Counter(run.status.value for run in runs)
    note(f"runs in {SECONDS * SPEED / 3600:.0f} hours of its clock", f"{dict(counts)}")
    note("alerts", len(service.alerts))
    limit("schedules that never fired", 3 - len({run.title for run in runs}), at_most=0)
    quiet = {run.fork_id for run in runs if run.title == "quiet"}
    limit("forks left by runs that changed nothing", sum(f.id in quiet for f in forks), at_most=1)
    quarter = len(samples) // 4  # The first is for imports and caches.
    early, late = (
        zip(*part, strict=True) for part in (samples[quarter : 2 * quarter], samples[-quarter:])
    )
    bounds = (("memory", 3, "MB"), ("descriptors", 3, ""), ("threads", 2, ""))
    for (name, most, unit), before, after in zip(bounds, early, late, strict=True):
        growth = median(after) - median(before)
        limit(f"growth of its {name}, from {median(before):.0f}", growth, at_most=most, unit=unit)
    logs = [log for log in folders.data("logs").rglob("*") if log.is_file()]
    logged = sum(log.stat().st_size for log in logs)
    limit(f"all {len(logs)} logs", logged / 1e6, at_most=4 * SIZE_LIMIT / 1e6, unit="MB")
