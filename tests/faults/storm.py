"""Takes runs from prompt to merge, removal and restore, killing a process on the way each time."""

import itertools
import random
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

from forkyard.forks.access import refresh_status
from forkyard.forks.records import get_fork
from forkyard.ledger.queries import read_events
from forkyard.presence.tick import tick
from forkyard.projects.opening import open_project
from forkyard.runs import actions
from forkyard.runs.records import list_runs
from forkyard.runs.status import RESUMABLE
from forkyard.seats.records import seats_of_run
from forkyard.settings.toml_text import user_file
from forkyard.system.processes import working_in
from tests.faults import invariants
from tests.faults.victims import Fuse
from tests.support.commands import wait_for
from tests.support.repos import git, make_repo, write_files
from tests.support.scripted import register

SETTINGS = """
author = "bot"
reviewer = "bot"
permissions = "ask"
checks = [{name = "test", cmd = "touch made-by-check"}]
fork = {copy = [".env"], setup = "touch made-by-setup"}
"""
FILES = {".gitignore": ".env\n", "staged.txt": "old\n", "edited.txt": "old\n"}
# About how many moments each command has. One that turns out to have more raises its figure.
LENGTHS = {
    "run": 190,
    "command": 12,
    "detach": 12,
    "handoff": 25,
    "resume": 120,
    "reply": 110,
    "merge": 130,
}
LENGTHS |= {"removal": 105, "restore": 50}
VICTIMS = ["worker", "agent", "window", "supervisor", "supervisor", "handoff", "handoff"]
WORKERS = {"run": "run", "resume": "run", "reply": "run", "merge": "merge"}
AGENT_MESSAGES = 11  # Of an author and a reviewer together, at the least.
MOST_TRIES = 30
MOST_IN_A_ROW = 6  # Then a run is left in peace, and must come to its end.


class Storm:
    def __init__(self, ledger, folder, victims, seed, *, brief=False, records=None):
        """A `brief` storm kills each command once, early enough to be sure of it."""
        self._brief, self._spared = brief, set()
        self.kills = Counter()  # By victim, and what it was doing.
        self._ledger, self._folder, self._victims = ledger, folder, victims
        self._random, self._lengths = random.Random(seed), dict(LENGTHS)
        self._jobs, self._accepted = (f"job-{n}" for n in itertools.count(1)), []
        self._records = (records or folder) / "records"
        self._records.mkdir()
        self._repo = make_repo(folder / "shop", FILES)
        self._checkout = invariants.UsersCheckout(self._repo)
        open_project(ledger, self._repo)
        user_file().write_text(SETTINGS)
        agent = Path(__file__).with_name("agent.py")
        register("bot", kind="acp", command=[sys.executable, "-IS", str(agent), str(self._records)])

    def live_one_run(self, victim=None):
        """`victim` dies first: the worker, agent, window or supervisor, or in a handoff."""
        victim = victim or self._random.choice(VICTIMS)
        moods = ["enormous"] if victim == "handoff" else ["easy", "easy", "flawed", "hopeless"]
        prompt = f"Do the {(mood := self._random.choice(moods))} {next(self._jobs)}"
        earlier = len(self._accepted)
        self._start(prompt, victim)
        run = self._finish()
        if mood != "hopeless" and not self._brief and self._random.random() < 0.3:
            self._reply(run)
            run = self._finish()
        assert run.status == ("rejected" if mood == "hopeless" else "approved"), run
        for job in (each.split()[-1] for each in self._accepted[earlier:]):
            assert git(self._repo, "show", f"{run.tree}:{job}") == "whole"
        if mood != "hopeless" and "merge" not in self._spared:
            self._merge(run)
        if "removal" not in self._spared:
            self._remove_and_restore(run)
        self._check()

    def _start(self, prompt, victim):
        for tries in range(MOST_TRIES):
            command = ["run", "-C", self._repo, prompt]
            if victim == "window":
                # A window's own start can use up every moment that is drawn.
                spared = tries >= MOST_IN_A_ROW
                fate = self._attempt([*command, "--detach"], "detach", window=True, spared=spared)
            else:
                fate = self._work(command, "run", victim)
            if self._was_accepted(prompt, fate):
                return
        raise AssertionError("The run was never stored.")

    def _finish(self):
        for _ in range(MOST_IN_A_ROW):
            if (run := self._newest()).status not in RESUMABLE:
                return run
            assert self._is_explained(run), run
            if self._doing() == "handoff":
                self._attempt(["resume", run.id], "handoff", after="run.step")
            elif self._random.random() < 0.3:
                self._reply(run)
            else:
                self._work(["resume", run.id], "resume", self._random.choice(["worker", "agent"]))
        if (run := self._newest()).status in RESUMABLE:
            self._attempt(["resume", run.id], "resume", spared=True)
        return self._newest()

    def _is_explained(self, run):
        return run.reason in ("author_failed", "reviewer_failed")

    def _reply(self, run):
        text = f"And also {next(self._jobs)}"
        self._was_accepted(text, self._work(["reply", run.id, text], "reply", "worker"))

    def _was_accepted(self, prompt, fate, may_refuse=False):
        """A command that was killed before it said anything may not have stored its prompt."""
        if is_stored := prompt in invariants.stored_prompts(self._ledger):
            self._accepted.append(prompt)
        assert is_stored or may_refuse or (fate.killed and not fate.output), fate
        return is_stored

    def _interject(self, kind):
        """Reply while the victim works, as soon as it stores an event of this kind."""
        start = self._ledger.last_seq()
        while not self._victims.has_ended():
            with self._ledger.read() as db:
                is_time = read_events(db, after=start, kinds=[kind])
            if is_time:
                self._accepted.append(text := f"Meanwhile {next(self._jobs)}")
                actions.reply(self._ledger, self._newest().id, text)
                return

    def _work(self, command, name, victim):
        if victim == "handoff":
            return self._attempt(command, "handoff", after="handoff.requested")
        if victim in ("worker", "supervisor") or (self._brief and name != "run"):
            return self._attempt(command, name, supervisor=victim == "supervisor")
        fuse = self._records / "fuse"
        fuse.write_bytes(bytes(self._random.randrange(AGENT_MESSAGES)))
        fate = self._attempt(command, name, spared=True)
        if not fuse.exists():
            self._killed("agent", self._doing())
        fuse.unlink(missing_ok=True)
        return fate

    def _merge(self, run):
        if self._random.random() < 0.6:
            write_files(self._repo, {(name := f"mine-{run.name}"): "The target moves.\n"})
            git(self._repo, "add", name)
            git(self._repo, "commit", "--quiet", "--message", "Mine", name)
        self._until(lambda: self._newest().status == "merged", ["merge", run.id], "merge")
        assert (
            git(self._repo, "log", "--format=%H", f"--grep=^Run: {run.id}") == self._newest().commit
        )

    def _remove_and_restore(self, run):
        def fork():
            with self._ledger.read() as db:
                found = get_fork(db, run.fork_id)
            return refresh_status(self._ledger, found)

        def contents():
            files = {
                p.name: p.read_bytes() for p in path.iterdir() if p.name not in (".git", ".env")
            }
            return files, git(path, "status", "--porcelain"), git(path, "rev-parse", "HEAD")

        def is_there():
            status = fork().status
            assert status == "removed" or contents() == before
            return status == "active"

        path = Path(fork().path)
        git(path, "commit", "--quiet", "--allow-empty", "--message", "Never merged")
        write_files(path, {"notes.txt": "Not committed.\n", "edited.txt": "Edited in the fork.\n"})
        before = contents()
        removal = ["forks", "remove", run.fork_id, "--confirm", path]
        self._until(lambda: not is_there(), removal, "removal")
        self._until(is_there, ["forks", "restore", run.fork_id], "restore")

    def _until(self, is_done, command, name):
        for number in range(MOST_TRIES):
            window = self._random.random() < 0.2 and not self._brief
            spared = number > 0 and self._random.random() < 0.6
            self._attempt(command, name, window=window and not spared, spared=spared)
            if is_done():
                return
        raise AssertionError(f"{command} never came to an end.")

    def _attempt(self, command, name, *, after="", window=False, spared=False, supervisor=False):
        """The command's workers die, one after the other, or else the command or its window."""
        chance, worker = self._random, "" if window else WORKERS.get(command[0], "")
        if worker and not (self._brief or after) and chance.random() < 0.15:
            worker, name = "", "command"
        supervisor |= worker == "merge" and not self._brief and chance.random() < 0.3
        fuses = [
            Fuse(
                moment=0 if spared else self._moment(name),
                delay=chance.choice([0, chance.uniform(0, 0.02)]),
                after=after,
                window=str(self._repo) if window else "",
                lingers=chance.uniform(0, 2),
                worker=worker,
                kills=chance.choice(["supervisor", "both"]) if supervisor else "itself",
            )
            for _ in range(chance.randint(1, 3) if worker and not self._brief else 1)
        ]
        self._victims.start(command, *fuses)
        if worker == "run" and chance.random() < (0.6 if after else 0.2):
            self._interject(after or chance.choice(["seat.occupied", "run.frozen", "run.reviewed"]))
        fate = self._victims.fate(lambda: wait_for(self._has_settled, 240))
        assert fate.killed or fate.status in (0, 1), fate
        assert "Traceback" not in fate.output and "Error:" not in fate.output, fate
        if not after:
            self._lengths[name] = max(self._lengths[name], fate.moments)
        self.kills.update(fate.deaths)
        if fate.killed:
            doing = "start" if WORKERS.get(command[0]) == "run" else command[0]
            self.kills["window" if window else "command", name if doing == "forks" else doing] += 1
        self._check()
        if window:
            assert not (run := self._newest()) or run.status not in RESUMABLE, run
        return fate

    def _moment(self, name):
        if name in self._spared:
            return 0
        if self._brief:
            self._spared.add(name)
        return self._random.randint(1, int(self._lengths[name] * (0.3 if self._brief else 1.25)))

    def _doing(self):
        run = self._newest()
        with self._ledger.read() as db:
            if run and any(seat.handoff_reason for seat in seats_of_run(db, run.id)):
                return "handoff"
        return (run and run.status in ("running", "failed") and run.step) or "start or end"

    def _killed(self, victim, doing):
        self.kills[victim, doing] += 1
        self._check()

    def _check(self):
        """With no help at all: no window is open, and no command is given."""
        ledger = self._ledger
        invariants.check_database(ledger)
        wait_for(self._has_settled, 240)
        tick(ledger)
        invariants.nothing_is_stuck(ledger, self._records)
        invariants.check_prompts(ledger, self._accepted)
        invariants.check_one_author(ledger, self._records)
        invariants.check_approvals(ledger, self._repo, self._records)
        self._checkout.check()

    def _has_settled(self):
        if (run := self._newest()) and (run.is_active or run.merge_state):
            return False
        # Git has a session of its own, so it finishes its step whatever becomes of its worker.
        for process in working_in(self._folder):
            with suppress(psutil.Error):
                if process.name() == "git" or process.name().startswith("fy worker"):
                    return False
        return True

    def _newest(self):
        with self._ledger.read() as db:
            return next(iter(list_runs(db, limit=1)), None)
