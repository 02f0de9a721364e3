"""Kills during what goes on with nobody there: probes, pull requests, schedules and alerts.

Each kind of victim draws its fuses from a seeded series of its own. The storm stands in for an open
window, which replaces a dead supervisor, and it moves the clock so that nothing waits for minutes.
"""

import itertools
import os
import random
import sys
import time
from collections import Counter
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path

from forkyard.alerts import outbox
from forkyard.following.pacing import LOOK_SECONDS
from forkyard.forks.records import list_forks
from forkyard.ledger.queries import read_events
from forkyard.presence.tick import tick
from forkyard.projects.opening import open_project
from forkyard.runs.events import RunArchived
from forkyard.runs.history import history_of
from forkyard.runs.plan import PullOptions
from forkyard.runs.records import list_runs
from forkyard.runs.start.creation import start_run
from forkyard.runs.start.request import Request
from forkyard.schedules import actions as schedules
from forkyard.settings.files import edit_file
from forkyard.settings.toml_text import user_file
from forkyard.system import folders, supervision
from tests.faults import invariants
from tests.faults.storm import FILES
from tests.faults.victims import CLOCK, Fuse, clock
from tests.support.commands import sleepers
from tests.support.gitea import Hosted
from tests.support.repos import git, make_repo
from tests.support.scripted import register

CODE = "def fits(a, b):\n    if a < b:\n        return a + b\n    return a * b\n"
# It notices a change to one line only, and then leaves a process behind.
CHECK = "grep -q 'if a < b:' code.py || { sleep 300 >/dev/null 2>&1 & sleep 0.1; false; }"
# About how many moments each victim has: in all, and around its writes to a server.
LENGTHS = {"run": (200, 0), "serve": (20, 0), "schedule": (40, 0), "alerts": (2, 2)}
LENGTHS |= {"follow": (35, 5), "probe": (300, 0), "pull-request": (50, 4)}


class _Unattended:
    def __init__(self, ledger, folder, victims, seed, service):
        self.kills = Counter()  # By victim, and what was going on.
        self._ledger, self._folder, self._victims, self._service = ledger, folder, victims, service
        self._series = cache(lambda name: random.Random(f"{seed} {name}"))
        self._random, self._doing, self._senders_killed = self._series("storm"), "", 0
        self._jobs = (f"job-{n}" for n in itertools.count(1))
        self._records, self._clock = folder / "records", folder / "clock"
        self._records.mkdir()
        (self._records / "code").write_text(CODE)
        self._clock.touch()
        os.environ.update(victims.variables, **{CLOCK: str(self._clock)})
        ledger.clock = clock
        self._repo = make_repo(folder / "shop", FILES)
        self._project = open_project(ledger, self._repo)
        agent = Path(__file__).with_name("agent.py")
        register("bot", kind="acp", command=[sys.executable, "-IS", str(agent), str(self._records)])
        self._set(author="bot", reviewer="bot", permissions="ask", alerts=[service.address])
        self._set(checks=[{"name": "test", "cmd": CHECK}], evidence={"seconds": 0})
        self._prepare()
        self._checkout = invariants.UsersCheckout(self._repo)

    def _prepare(self):
        pass

    def _set(self, **values):
        edit_file(user_file(), {(key,): value for key, value in values.items()})

    def _fuse(self, name, **more):
        chance, (steps, writes) = self._series(name), LENGTHS[name]
        outward = bool(writes) and chance.random() < 0.6
        # A follower lives on after its fuse, and would never take another.
        others = {"serve": [], "follow": ["both"]}.get(name, ["both", "supervisor"])
        return Fuse(
            moment=chance.randint(1, writes if outward else more.pop("steps", steps)),
            delay=chance.choice([0, 0, chance.uniform(0, 0.1 if outward else 0.02)]),
            outward=outward,
            kills=chance.choice(["itself"] * 4 + others),
            **more,
        )

    def _arm(self, worker, count, **more):
        wanted = range(count - self._victims.fuses_left(worker))
        self._victims.arm(*(self._fuse(worker, worker=worker, **more) for _ in wanted))

    def _until(self, doing, condition, each_time=lambda: None):
        self._doing, deadline = doing, time.monotonic() + 300
        while True:
            self._arm("serve", 1)
            each_time()
            result = condition()
            self._count(self._victims.new_deaths())
            if result:
                return result
            assert time.monotonic() < deadline, f"Stuck during {doing}: {self._runs()[:1]}"
            supervision.check_on()
            time.sleep(0.2)

    def _count(self, deaths):
        for victim, step in deaths:
            self.kills[victim, self._activity(victim, step)] += 1

    def _activity(self, victim, step):
        return "an alert" if victim == "alerts worker" else self._doing

    def _command(self, doing, *command):
        """It is repeated until it is not killed, as a user would."""
        self._doing = doing
        for tries in itertools.count():
            self._victims.start(command, self._fuse(command[0]) if tries < 3 else Fuse())
            fate = self._victims.fate(disarms=False)
            self._count(fate.deaths)
            if fate.killed:
                self.kills["command", doing] += 1
            elif "pushed just now" in fate.output and tries < 300:  # A worker is finishing it.
                time.sleep(1)
            else:
                assert fate.status == 0, fate
                return

    def _skip(self, seconds):
        os.truncate(self._clock, self._clock.stat().st_size + int(seconds))
        os.utime(user_file())  # The supervisor looks again.

    def _runs(self):
        """Newest first."""
        with self._ledger.read() as db:
            return list_runs(db)

    def _history(self):
        with self._ledger.read() as db:
            return history_of(db, self._runs()[0].id)

    def _events(self, kind):
        with self._ledger.read() as db:
            found = read_events(db, subjects=[self._runs()[0].id], kinds=[kind])
        return [each.decode() for each in found]

    def _approved(self, doing):
        self._until(doing, lambda: not self._runs()[0].is_active)
        run = self._runs()[0]
        assert run.status == "approved", run
        return run

    def _alerted(self, words):
        """Once, and once more at most for each sender that died before it could note that."""

        def is_sent():
            with self._ledger.read() as db:
                return self._service.alerts and not outbox.due_times(db)

        self._until("an alert", is_sent)
        texts, self._service.alerts[:] = [text for _, text in self._service.alerts], []
        deaths = self.kills["alerts worker", "an alert"]
        assert all(words in text for text in texts), texts
        assert len(texts) - 1 <= deaths - self._senders_killed, texts
        self._senders_killed = deaths
        if len(texts) > 1:
            print(f"An alert arrived {len(texts)} times.", file=sys.stderr)

    def _check(self, pushed=()):
        root = folders.data("forks")

        def strays():
            with self._ledger.read() as db:
                known = {Path(fork.path) for fork in list_forks(db, statuses=["active"])}
                scratch = list_forks(db, statuses=["active"], scratch=True)
            there = {*root.glob("[!.]*"), *root.glob(".*/*")}
            return [*scratch, *(there ^ known), *sleepers(self._folder)]

        try:
            self._until(self._doing, lambda: not strays())
        except AssertionError:
            raise AssertionError(f"Left behind: {strays()}") from None
        ledger, repo, forks = self._ledger, self._repo, list(root.glob("[!.]*"))
        assert len(git(repo, "worktree", "list").splitlines()) == 1 + len(forks)
        assert "scratch" not in git(repo, "for-each-ref")
        versions = [file.read_text() for fork in forks for file in fork.glob("code.py")]
        trees = [*pushed, *(run.tree for run in self._runs() if run.files)]
        versions += [git(repo, "show", f"{tree}:code.py") + "\n" for tree in trees]
        assert all(each.partition("\n")[2] == CODE for each in versions), versions
        invariants.check_database(ledger)
        tick(ledger)
        invariants.nothing_is_stuck(ledger, self._records)
        invariants.check_one_author(ledger, self._records)
        invariants.check_approvals(ledger, repo, self._records, pushed)
        self._checkout.check()


class ProbeStorm(_Unattended):
    def _prepare(self):
        self._set(alerts=[])

    def live_once(self, in_gate=None):
        """The findings are those of probes that nobody disturbed."""
        if in_gate := in_gate or self._random.random() < 0.7:
            self._arm("run", 6, after="probes", steps=LENGTHS["probe"][0])
        self._set(evidence={"seconds": 900 if in_gate else 0})
        start_run(self._ledger, self._project, Request(f"Do {next(self._jobs)}"))
        run = self._approved("probes")
        if not in_gate:
            self._command("probes", "probe", run.id)
        self._victims.disarm()
        self._check()
        found = self._history().evidence_on(run)
        assert found.complete and found.fails_without_change, found
        assert ([each.line for each in found.unnoticed], found.probes) == ([4, 5], 4), found

    def _activity(self, victim, step):
        return step if victim == "worker" else self._doing


class CronStorm(_Unattended):
    def _prepare(self):
        self._fired = 0
        hour = (datetime.now(UTC) + timedelta(hours=12)).hour
        values = {"project": str(self._repo), "cron": f"0 {hour} * * *", "timezone": "UTC"}
        schedules.add(self._ledger, "daily", values | {"prompt": "Look around"})

    def live_once(self):
        """A time comes, or three do. The run changes nothing and is cleared away, or it alerts."""
        is_quiet = self._random.random() < 0.5
        prompt = "Look around" if is_quiet else f"Do {next(self._jobs)}"
        edit_file(user_file(), {("schedules", "daily", "prompt"): prompt})
        self._arm("schedule", 3, steps=20)
        self._arm("alerts", 0 if is_quiet else 2)
        self._skip(self._random.choice([1, 3]) * 24 * 3600)
        self._fired += 1
        self._until("a cron time", lambda: len(self._runs()) >= self._fired)
        if is_quiet:
            self._arm("schedule", 3, steps=90)
            self._until("clearing a quiet run away", self._is_cleared_away)
        else:
            run = self._approved("a cron time")
            self._alerted("Ready to merge")
            self._ledger.append(RunArchived(archived=True), run.id)
        self._victims.disarm()
        self._check()
        assert len(self._runs()) == self._fired
        assert not self._service.alerts

    def _is_cleared_away(self):
        with self._ledger.read() as db:
            active = [fork.id for fork in list_forks(db, statuses=["active"])]
        return (run := self._runs()[0]).archived and run.fork_id not in active


class PullStorm(_Unattended):
    def __init__(self, ledger, folder, victims, seed, service, server):
        self._server, self._pulls, self._skipped_at = server, 0, 0
        super().__init__(ledger, folder, victims, seed, service)

    def _prepare(self):
        self._forge = Hosted(self._server, self._repo, Path.home())
        self._forge.api("PATCH", "", {"has_pull_requests": True, "default_merge_style": "squash"})
        self._forge.protect(checks=["lint"])
        values = {"project": str(self._repo), "label": "agent", "merge": True}
        schedules.add(self._ledger, "issues", values)

    def live_once(self, way=None, kinds=("job", "thread", "comment")):
        """It is opened, has a round for each of `kinds`, and is merged."""
        self._pulls += 1
        jobs = [next(self._jobs) for _ in range(1 + len(kinds))]
        number = self._open(way or self._random.choice(["label", "label", "run", "command"]), jobs)
        for kind, job in zip(self._random.sample(kinds, len(kinds)), jobs[1:], strict=True):
            self._have_fixed(number, kind, job)
        self._forge.set_status(head := self._history().pull.known_head, "lint", "success")
        self._follow("merging a pull request", lambda: self._runs()[0].status == "merged")
        self._victims.disarm()
        git(self._repo, "pull", "--quiet", "--ff-only")
        run, forge = self._runs()[0], self._forge.forge()
        assert len(self._runs()) == len(self._forge.api("GET", "pulls?state=all")) == self._pulls
        assert forge.pull_request(number).head == head
        pushed = git(self._repo, "rev-list", head, "^main").split()
        assert len(pushed) == len(jobs), pushed
        assert len(rounds := self._events("run.pull_round_began")) == len(kinds), rounds
        assert all(git(self._repo, "show", f"{run.commit}:{job}") == "whole" for job in jobs)
        said = [*(c for t in forge.threads(number) for c in t.comments), *forge.comments(number)]
        turns = ["reviewer", "author"] * len(set(kinds) - {"job"})
        assert [each.author.login for each in said] == turns, (said, self._events("run.warned"))
        assert not self._service.alerts, self._service.alerts
        self._check(pushed)

    def _open(self, way, jobs):
        self._arm("follow", 6)  # Enough until it is open: one with no fuse would live for good.
        self._arm("alerts", 1)
        if way == "label":
            self._arm("schedule", 3)
            self._forge.label(self._forge.open_issue(f"Do {jobs[0]}"), "agent")
            self._follow("a label", lambda: len(self._runs()) >= self._pulls)
        else:
            options = PullOptions(fix=True, merge=True) if way == "run" else None
            start_run(self._ledger, self._project, Request(f"Do {jobs[0]}", pull_request=options))
        run, doing = self._approved("opening a pull request"), "opening a pull request"
        if way == "command":
            self._alerted("Ready to merge")
            self._command(doing, "pull-request", run.id, "--fix", "--merge")
        opened = self._follow(doing, lambda: self._history().pull.opened)
        if way != "command":
            self._alerted(opened.url)
        return opened.number

    def _have_fixed(self, number, kind, job):
        def is_pushed():
            return self._history().pull.known_head != head

        def is_answered():
            return not ((pull := self._history().pull).rounds or pull.posts)

        head = self._history().pull.known_head
        self._arm("run", self._random.randint(0, 1))
        if kind == "job":
            status = {"context": "lint", "state": "failure", "description": f"It lacks {job}"}
            self._forge.api("POST", f"statuses/{head}", status)
        elif kind == "thread":
            self._forge.review(number, lines=[("code.py", 1, f"Do {job}")])
        else:
            self._forge.comment(number, f"Do {job}")
        self._follow(
            "fixing a job or a review",
            lambda: is_pushed() or (self._history().pull.rounds and not self._runs()[0].is_active),
        )
        self._follow("pushing a fix", is_pushed)
        self._follow("answering", is_answered)

    def _follow(self, doing, condition):
        def keep_going():
            self._arm("follow", 2)
            is_working = any(run.is_active for run in self._runs())
            if time.monotonic() - self._skipped_at > 2 and not is_working:
                self._skipped_at = time.monotonic()
                self._skip(60 if doing == "a label" else LOOK_SECONDS)

        return self._until(doing, condition, keep_going)
