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
from contextlib import closing, suppress
from pathlib import Path

from forkyard.ledger.store import Ledger
from forkyard.system.processes import end_trees, working_in
from tests.benchmarks.figures import limit, note, private_home
from tests.faults.goal_storm import GoalStorm
from tests.faults.storm import Storm
from tests.faults.victims import Victims

KILLS = int(os.environ.get("KILLS", 2000))
KILLS_PER_SEED = 15
MOST_FAILURES = 5


def main(seeds=()):
    kills, failures = Counter(), 0
    with tempfile.TemporaryDirectory() as folder, closing(Victims(Path(folder))) as victims:
        for seed in seeds or itertools.count():
            made, held = _storm(victims, seed)
            kills += made
            failures += not held
            print(f"Seed {seed}: {kills.total()} kills so far", file=sys.stderr, flush=True)
            if kills.total() >= KILLS or failures == MOST_FAILURES:
                break
    for (victim, doing), count in sorted(kills.items()):
        note(f"kills of the {victim} during {doing}", count)
    note("kills in all", kills.total())
    limit("seeds that broke an invariant", failures, at_most=0)


def _storm(victims, seed):
    variables = {"QT_QPA_PLATFORM": "offscreen"} | victims.variables
    with private_home(**variables) as scratch, closing(Ledger()) as ledger:
        has_goals = seed % 5 == 4
        storm = (
            GoalStorm(ledger, scratch, seed) if has_goals else Storm(ledger, scratch, victims, seed)
        )
        try:
            while storm.kills.total() < KILLS_PER_SEED:
                storm.live_one_goal(KILLS_PER_SEED) if has_goals else storm.live_one_run()
        except Exception:
            print(f"Seed {seed} failed; see {scratch}-failed\n{traceback.format_exc()}", flush=True)
            with suppress(shutil.Error):  # Sockets cannot be copied.
                shutil.copytree(scratch, f"{scratch}-failed", symlinks=True)
            return storm.kills, False
        finally:
            end_trees(working_in(scratch), grace=0)
        return storm.kills, True


if __name__ == "__main__":
    main([int(seed) for seed in sys.argv[1:]])
