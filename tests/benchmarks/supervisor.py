"""Commands, a run and an MCP server beside release 0.2.0, and the supervisor at rest."""

import os
import subprocess
import time
from contextlib import contextmanager
from functools import partial
from statistics import median
from unittest import mock

import psutil

from forkyard.system import supervision
from forkyard.system.processes import working_in
from tests.benchmarks.figures import ROOT, cached, limit, medians, private_home, ratio, seconds
from tests.support.commands import FORKYARD, forkyard, wait_for
from tests.support.mcp_client import Client
from tests.support.repos import git, make_repo
from tests.support.runs import DONE, EDIT
from tests.support.scripted import rule, scripted_backend, verdict

RELEASE = "b6f1881"
RUN = ("run", "--author", "writer", "--reviewer", "judge", "--check", "true")
RUN += ("--permissions", "ask", "Change a")
REST_SECONDS = 60


def unpack_release(folder):
    git(ROOT, "-c", "safe.directory=*", "archive", f"--output={folder}/all.tar", RELEASE)
    subprocess.run(["tar", "-xf", "all.tar"], cwd=folder, check=True)


@contextmanager
def serving():
    """`forkyard serve`, once its loaded parent has loaded all."""
    with psutil.Popen([*FORKYARD, "serve"], stderr=subprocess.DEVNULL) as process:
        try:
            wait_for(lambda: supervision.send({}))
            used = None
            while used != (used := cpu_of([process, *process.children()])):
                time.sleep(3)
            yield process
        finally:
            process.terminate()


def cpu_of(processes):
    return sum(sum(process.cpu_times()[:2]) for process in processes)


class Side:
    """A data folder and a repository, with one version of Forkyard."""

    def __init__(self, folder, **variables):
        self.folder, self.repo = folder, make_repo(folder / "shop")
        self.entered = partial(
            mock.patch.dict, os.environ, FORKYARD_HOME=str(folder / "yard"), **variables
        )
        with self.entered():
            scripted_backend("writer", [rule("", EDIT, DONE)])
            scripted_backend("judge", [verdict()])

    def time(self, *arguments):
        with self.entered():
            return seconds(lambda: forkyard(*arguments, cwd=self.repo))

    def mcp(self):
        """The time to the answer of the handshake, and the PSS that it adds by its first call."""
        pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
        command, started = [*FORKYARD, "mcp", "--agent", "guest"], []

        def start():
            process = subprocess.Popen(command, cwd=self.repo, text=True, **pipes)
            started.extend([process, Client(process)])

        with self.entered():
            before, taken = self._memory(), seconds(start)
            with started[0]:
                started[1].call("status", state="reading")
                return taken, self._memory() - before

    def _memory(self):
        return sum(each.memory_full_info().pss for each in working_in(self.folder)) / 1e6


def main():
    with private_home() as scratch:
        release = cached(f"release-{RELEASE}", unpack_release)
        old = Side(scratch / "old", PYTHONPATH=str(release / "desktop"))
        new, of = Side(scratch / "new"), "release 0.2.0"

        def beside(name, target, *arguments):
            times = medians(*(partial(side.time, *arguments) for side in (new, old)))
            ratio(name, *times, at_most=target, of=of)

        for side in (old, new):
            side.time(*RUN)
        with new.entered():
            wait_for(supervision.rest_file().exists, 120)
        beside("`forkyard runs`, while the supervisor is not up", 1.2, "runs")
        with new.entered(), serving() as supervisor:
            beside("`forkyard runs`, while it is up", 0.3, "runs")
            beside("a whole run, while it is up", 0.6, *RUN)
            rounds = [(*new.mcp(), *old.mcp()) for _ in range(5)]
            taken, memory, old_taken, old_memory = map(median, zip(*rounds, strict=True))
            ratio("an MCP server's first answer", taken, old_taken, at_most=0.4, of=of)
            ratio("its memory", memory, old_memory, at_most=0.4, unit="MB", of=of)
            time.sleep(5)
            before = cpu_of(both := [supervisor, *supervisor.children()])
            time.sleep(REST_SECONDS)
            share = 100 * (cpu_of(both) - before) / REST_SECONDS
            limit("the supervisor at rest", share, at_most=0.2, unit="% of a core")
