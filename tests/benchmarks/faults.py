"""Kills the supervisor, workers, agents, windows and commands, and checks every invariant.

`python -m tests.benchmarks.faults SEED...` repeats single seeds. KILLS=500 makes fewer than 2,000.
"""

import itertools
import os
import shutil
import sys
import tempfile
import traceback
from collections import Counter
from contextlib import ExitStack, closing, suppress
from functools import cache
from pathlib import Path

from forkyard.ledger.store import Ledger
from forkyard.system.processes import end_trees, working_in
from tests.benchmarks.figures import limit, note, private_home
from tests.faults.goal_storm import GoalStorm
from tests.faults.storm import Storm
from tests.faults.unattended import CronStorm, ProbeStorm, PullStorm
from tests.faults.victims import Victims
from tests.support.gitea import running_gitea
from tests.support.listener import Listener

KILLS = int(os.environ.get("KILLS", 2000))
KILLS_PER_SEED = 15
MOST_FAILURES = 5


def main(seeds=()):
    kills, failures = Counter(), 0
    with tempfile.TemporaryDirectory() as folder, ExitStack() as exits:
        victims = exits.enter_context(closing(Victims(Path(folder))))
        gitea = cache(lambda: exits.enter_context(running_gitea()))
        for seed in seeds or itertools.count():
            made, held = _storm(victims, gitea, seed)
            kills += made
            failures += not held
            print(f"Seed {seed}: {kills.total()} kills so far", file=sys.stderr, flush=True)
            if kills.total() >= KILLS or failures == MOST_FAILURES:
                break
    for (victim, doing), count in sorted(kills.items()):
        note(f"kills of the {victim} during {doing}", count)
    note("kills in all", kills.total())
    limit("seeds that broke an invariant", failures, at_most=0)


def _round_of(seed, ledger, scratch, victims, service, gitea):
    """The seed's storm, and what takes that through one more round."""
    if seed % 5 == 4:
        storm = GoalStorm(ledger, scratch, seed)
        return storm, lambda: storm.live_one_goal(KILLS_PER_SEED)
    if seed % 5 == 3:
        kind = [PullStorm, ProbeStorm, PullStorm, CronStorm][seed // 5 % 4]
        forge = [gitea()] if kind is PullStorm else []
        storm = kind(ledger, scratch, victims, seed, service, *forge)
        return storm, storm.live_once
    storm = Storm(ledger, scratch, victims, seed)
    return storm, storm.live_one_run


def _storm(victims, gitea, seed):
    variables = {"QT_QPA_PLATFORM": "offscreen"} | victims.variables
    with private_home(**variables) as scratch, closing(Ledger()) as ledger, Listener() as service:
        storm, live_once = _round_of(seed, ledger, scratch, victims, service, gitea)
        try:
            while storm.kills.total() < KILLS_PER_SEED:
                live_once()
        except Exception:
            print(f"Seed {seed} failed; see {scratch}-failed\n{traceback.format_exc()}", flush=True)
            with suppress(shutil.Error):  # Sockets cannot be copied.
                shutil.copytree(scratch, f"{scratch}-failed", symlinks=True)
            return storm.kills, False
        finally:
            end_trees(working_in(scratch), grace=0)
            victims.disarm()
            victims.new_deaths()
        return storm.kills, True


if __name__ == "__main__":
    main([int(seed) for seed in sys.argv[1:]])
