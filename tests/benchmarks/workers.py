"""A goal of 100 tasks at once, beside 100 runs that each start a worker afresh.

Memory is the PSS of Forkyard's processes while all 100 agents work. CPU is that of those
processes, without their children: git and the agents.
"""

import fcntl
import os
import threading
import time
from contextlib import suppress

import psutil

from forkyard.goals.actions import create_goal
from forkyard.goals.events import TaskSpec
from forkyard.goals.progress import progress_of
from forkyard.goals.records import get_goal
from forkyard.ledger.queries import read_events
from forkyard.ledger.store import Ledger
from forkyard.projects.opening import open_project
from forkyard.runs.records import count_by_status
from forkyard.runs.start.request import Request
from forkyard.system.loaded_parent import SOCKET_VARIABLE
from forkyard.system.processes import working_in
from tests.benchmarks.figures import limit, private_home, ratio
from tests.support.commands import wait_for
from tests.support.repos import git, make_repo
from tests.support.runs import Yard
from tests.support.scripted import register

TASKS, LINES = 100, 20
AGENT = f'read name; touch "$0/$name"; flock -s "$0.lock" true; seq {LINES}; touch "$name"'


class Meter:
    def __init__(self, folder):
        self._folder, self._cpu, self._done = folder, {}, threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    def workers(self):
        for process in working_in(self._folder):
            with suppress(psutil.Error):
                if "forkyard" in process.cmdline():
                    yield process

    def cpu_seconds(self):
        self._done.set()
        return sum(self._cpu.values())

    def _watch(self):
        while not self._done.wait(0.2):
            for process in self.workers():
                with suppress(psutil.Error):
                    self._cpu[process] = sum(process.cpu_times()[:2])


def measure(as_goal):
    unforked = {} if as_goal else {SOCKET_VARIABLE: os.devnull}
    with private_home(**unforked) as scratch:
        ledger, started = Ledger(), scratch / "started"
        yard = Yard(ledger, open_project(ledger, make_repo(scratch / "shop")))
        started.mkdir()
        register("waits", kind="command", command=["sh", "-c", AGENT, str(started)])
        yard.settings(author="waits", max_parallel=TASKS, permissions="auto")
        names, meter = [f"task-{n}" for n in range(TASKS)], Meter(scratch)
        with (scratch / "started.lock").open("w") as gate:
            fcntl.flock(gate, fcntl.LOCK_EX)
            if as_goal:
                tasks = [TaskSpec(name=name, prompt=name) for name in names]
                goal = create_goal(ledger, yard.project, Request("All"), tasks, agreed=True)
            for name in () if as_goal else names:
                yard.start(f"{name}\n")
            wait_for(lambda: len(list(started.iterdir())) == TASKS, 900)
            memory = sum(each.memory_full_info().pss for each in meter.workers()) / 1e6

        def has_ended():
            time.sleep(0.5)
            with ledger.read() as db:
                if as_goal:
                    return progress_of(db, get_goal(db, goal.id)).status != "running"
                return not any(count_by_status(db).values())

        wait_for(has_ended, 900)
        with ledger.read() as db:
            said = "".join(each.decode().text for each in read_events(db, kinds=["seat.said"]))
        if as_goal:
            merged = git(yard.repo, "log", "--format=%s", f"main..{goal.branch}").split()
            assert sorted(merged) == sorted(names)
        return memory, meter.cpu_seconds(), TASKS - said.count(f"\n{LINES}\n")


def main():
    (memory, cpu, lost), (own_memory, own_cpu, _) = measure(True), measure(False)
    ratio("memory", memory, own_memory, at_most=0.25, unit="MB", of="separate workers")
    ratio("CPU", cpu, own_cpu, at_most=0.25, of="separate workers")
    limit("answers that are not whole", lost, at_most=0)
