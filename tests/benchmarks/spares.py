"""How soon the agent starts on 20,000 files with a 10-second set-up, with and without a spare."""

import itertools
import time

from forkyard.forks.create.spares import waiting_forks, want_spares
from forkyard.ledger.store import Ledger
from forkyard.projects.opening import open_project
from forkyard.system.processes import end_trees, working_in
from tests.benchmarks.figures import cached, medians, private_home, ratio, seconds
from tests.benchmarks.overhead import make_large_repo
from tests.support.commands import forkyard, wait_for
from tests.support.repos import git
from tests.support.runs import Yard
from tests.support.scripted import register


def main():
    with private_home() as scratch:
        repo, mark = scratch / "shop", scratch / "started"
        git(scratch, "clone", "--quiet", cached("large-repo", make_large_repo) / "shop", repo)
        time.sleep(1)
        git(repo, "status")  # Refreshes the index of the new clone.
        ledger = Ledger()
        yard = Yard(ledger, open_project(ledger, repo))
        register("marks", kind="command", command=["touch", str(mark), "new"])
        forks = (scratch / f"fork-{number}" for number in itertools.count())

        def until_the_agent_starts():
            began = time.time()
            forkyard("run", "-C", repo, "--author", "marks", "Go")
            return mark.stat().st_mtime - began

        def with_a_spare():
            wait_for(lambda: waiting_forks(ledger, yard.project.id))
            return until_the_agent_starts()

        def worktree_alone():
            start_up = seconds(lambda: forkyard("run", "--help"))
            return start_up + seconds(lambda: git(repo, "worktree", "add", "-q", next(forks)))

        yard.settings(fork={"setup": "sleep 10"})
        cold, worktree = medians(until_the_agent_starts, worktree_alone, rounds=3)
        yard.settings(fork={"setup": "sleep 10", "spares": 1})
        want_spares(yard.project)
        [warm] = medians(with_a_spare, rounds=3)
        end_trees(working_in(scratch))
        ratio("with a spare", warm, cold, at_most=0.15, of="a cold start")
        ratio("with a spare", warm, worktree, at_most=1, of="start-up and `git worktree add`")
