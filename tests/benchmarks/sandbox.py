"""Starting a command in a fork's sandbox, beside bare bubblewrap and a bare Python start."""

import subprocess
import sys

from forkyard.forks.access import host_for
from forkyard.forks.create.creation import create_fork
from forkyard.ledger.store import Ledger
from forkyard.projects.opening import open_project
from tests.benchmarks.figures import medians, private_home, ratio, seconds
from tests.support.repos import make_repo

BUBBLEWRAP = ["bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--unshare-all"]


def bare():
    subprocess.run([*BUBBLEWRAP, "true"], check=True)
    subprocess.run([sys.executable, "-c", ""], check=True)


def main():
    with private_home() as scratch:
        ledger = Ledger()
        project = open_project(ledger, make_repo(scratch / "shop"))
        fork = create_fork(ledger, project, "Timed", sandboxed=True)

        def sandboxed():
            assert host_for(fork).run(["true"], cwd=fork.path).exit_code == 0

        sandboxed()
        own, baseline = medians(lambda: seconds(sandboxed), lambda: seconds(bare), rounds=31)
        ratio("a command", own, baseline, at_most=3, of="bare bubblewrap and Python")
