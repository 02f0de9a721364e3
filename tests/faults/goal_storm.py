"""Takes goals from their tasks to a merge, and kills their workers at random moments.

These die from outside, after a seeded time: the supervisor, and the workers of the goal, the merge
queue and the spares.
"""

import random
import time
from collections import Counter
from contextlib import suppress

import psutil

from forkyard.goals import actions
from forkyard.goals.events import TaskSpec
from forkyard.goals.progress import progress_of
from forkyard.goals.records import get_goal
from forkyard.ledger.queries import read_events
from forkyard.merging.requests import MergeOptions, enqueue_all
from forkyard.projects.opening import open_project
from forkyard.runs.start.request import Request
from forkyard.settings.toml_text import user_file
from forkyard.system.processes import working_in
from tests.faults import invariants
from tests.faults.storm import FILES
from tests.support.repos import git, make_repo
from tests.support.scripted import register, scripted_backend, verdict

# It notes what was there when it began, and adds to a file that all tasks share.
AUTHOR = """job=$(grep -o 'job-[0-9]*-[0-9]*' | head -n 1)
[ ! -e log ] || sed -i '/^[<=>]\\{7\\}/d' log
[ -e "$job" ] || { ls >"$job.new"; mv "$job.new" "$job"; }
grep -qx "$job" log 2>/dev/null || echo "$job" >>log"""
VICTIMS = {"supervisor": "fy serve"} | {
    f"{kind} worker": f"fy worker {kind}"[:15] for kind in ("goal", "merge", "spares")
}
TASKS = 6


class GoalStorm:
    def __init__(self, ledger, folder, seed):
        self.kills, self._random = Counter(), random.Random(seed)
        self._ledger, self._folder, self._goals = ledger, folder, 0
        self._repo = make_repo(folder / "shop", FILES)
        self._checkout = invariants.UsersCheckout(self._repo)
        self._project = open_project(ledger, self._repo)
        self._permissions = ["sandbox", "auto"][seed % 2]
        user_file().write_text(
            f'author = "bot"\nreviewer = "judge"\npermissions = "{self._permissions}"\n'
            'checks = [{name = "test", cmd = "touch made-by-check"}]\n'
            'fork = {copy = [".env"], setup = "touch made-by-setup", spares = 1}\n'
        )
        register("bot", kind="command", command=["sh", "-c", AUTHOR])
        scripted_backend("judge", [verdict()])

    def live_one_goal(self, most_kills):
        self._goals += 1
        names = [f"job-{self._goals}-{n}" for n in range(TASKS)]
        tasks = [
            TaskSpec(name=name, prompt=name, after=self._random.sample(names[:n], min(n // 2, 2)))
            for n, name in enumerate(names)
        ]
        before = git(self._repo, "rev-parse", "main")
        goal = actions.create_goal(self._ledger, self._project, Request("All"), tasks, agreed=True)
        whole = self._until("approved", goal, most_kills).whole
        assert git(self._repo, "rev-parse", "main") == before
        assert not enqueue_all(self._ledger, [whole.id], MergeOptions())[1]
        self._check(tasks, self._until("merged", goal, 1), before)

    def _until(self, status, goal, most_kills):
        deadline, kills = time.monotonic() + 600, 0
        while (progress := self._progress(goal)).status != status:
            if progress.status == "blocked":  # After ten kills in a row, a task waits for the user.
                assert progress.given_up, [task.run for task in progress.stuck]
                actions.resume(self._ledger, goal.id)
            assert time.monotonic() < deadline, progress
            time.sleep(self._random.uniform(0.2, 1.5) if kills < most_kills else 0.2)
            kills += kills < most_kills and self._kill_one()
        return progress

    def _progress(self, goal):
        with self._ledger.read() as db:
            return progress_of(db, get_goal(db, goal.id))

    def _kill_one(self):
        found = []
        for process in working_in(self._folder):
            with suppress(psutil.Error):
                is_at_work = sum(process.cpu_times()[:2]) > 0.05
                named = [n for n in VICTIMS if VICTIMS[n] == process.name()]
                found += [(process, n) for n in named if is_at_work]
        # With none of them left, only the user's next command would start the goal again.
        if not {name for _, name in found} >= {"supervisor", "goal worker"}:
            return False
        process, name = self._random.choice(found)
        with suppress(psutil.Error):
            process.kill()
            self.kills[name, f"a goal ({self._permissions})"] += 1
        return True

    def _check(self, tasks, progress, before):
        repo, names = self._repo, [task.name for task in tasks]
        landed = git(repo, "log", "--reverse", "--format=%s", f"{before}..main").split("\n")
        assert sorted(landed) == names
        assert sorted(n for n in git(repo, "show", "main:log").split() if n in names) == names
        for task in tasks:
            assert set(task.after) <= set(git(repo, "show", f"main:{task.name}").split())
            assert all(landed.index(each) < landed.index(task.name) for each in task.after)
        assert git(repo, "rev-parse", "main^{tree}") == progress.whole.tree
        with self._ledger.read() as db:
            created = [each.decode().title for each in read_events(db, kinds=["run.created"])]
            reviews = [each.decode() for each in read_events(db, kinds=["run.reviewed"])]
        assert sorted(title for title in created if title in names) == names
        for run in (task.run for task in progress.tasks):
            assert run.tree in {each.tree for each in reviews if each.decision == "approve"}
            reviewed = git(repo, "diff", "--name-only", run.base_commit, run.tree)
            assert git(repo, "diff", "--name-only", f"{run.commit}^", run.commit) == reviewed
        invariants.check_database(self._ledger)
        self._checkout.check()
