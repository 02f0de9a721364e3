"""The one worker that follows a project's pull requests, for as long as it has any."""

import math
import os
import time

from sqlalchemy import select

from forkyard.following import pacing, rules
from forkyard.following.records import followed_runs
from forkyard.following.watch import Watch
from forkyard.forges.sign_in import NO_PROMPTS
from forkyard.ledger.schema import events
from forkyard.ledger.store import Ledger
from forkyard.projects.registry import get_project
from forkyard.publish.transplanting import branch_tip
from forkyard.system.supervision import should_leave

_TICK_SECONDS = 1.0
_TIP_SECONDS = 10


def follow(ledger: Ledger, project_id: str) -> None:
    os.environ.update(NO_PROMPTS)  # Nobody is there to answer git.
    follower = Follower(ledger, project_id)
    while not should_leave() and follower.tick():
        time.sleep(_TICK_SECONDS)


class Follower:
    def __init__(self, ledger: Ledger, project_id: str) -> None:
        self._ledger, self._seq = ledger, ledger.last_seq()
        with ledger.read() as db:
            self._project = get_project(db, project_id)
        self._watches: dict[str, Watch] = {}
        self._tips: dict[tuple[str, str], tuple[float, str | None]] = {}
        self._list_at = -math.inf
        self._full_look_at = dict.fromkeys((True, False), ledger.clock())  # By `is_held`.

    def tick(self) -> bool:
        """Do what is due. False once this process should end."""
        seq = self._ledger.last_seq()
        with self._ledger.read() as db:
            followed, project = followed_runs(db), get_project(db, self._project.id)
            run_ids = followed.get(project.id, [])
            news = select(events.c.subject).where(events.c.seq > self._seq)
            changed = set(db.scalars(news.distinct())) if seq != self._seq else set()
        self._seq = seq
        self._watches = {
            each: self._watches.get(each) or Watch(self._ledger, project, each, self._tip)
            for each in run_ids
        }
        for watch in (self._watches[each] for each in changed.intersection(run_ids)):
            asked = watch.pull.asked_seq
            watch.reload()
            # The next worker gets the environment of that request, which may have a new sign-in.
            if watch.pull.asked_seq != asked and (watch.trouble or watch.failure):
                return False
        quiet = [watch for watch in self._watches.values() if watch.is_quiet(self._ledger.clock())]
        if quiet:
            self._attend_to_quiet(quiet, len(followed))
        gap = pacing.look_gap(len(run_ids) - len(quiet))
        for watch in self._watches.values():
            watch.attend(self._ledger.clock(), gap)
        return bool(run_ids) and project.path == self._project.path

    def _attend_to_quiet(self, quiet: list[Watch], projects: int) -> None:
        now = self._ledger.clock()
        if now >= self._list_at:
            homes: dict[str, list[Watch]] = {}
            for watch in quiet:
                if watch.pull.opened:
                    homes.setdefault(watch.pull.opened.home, []).append(watch)
            listed = sum(self._compare(watches, now) for watches in homes.values())
            self._list_at = now + pacing.list_gap(listed, projects) * len(homes)
        groups: dict[bool, list[Watch]] = {}
        for watch in quiet:
            groups.setdefault(rules.is_held(watch.pull), []).append(watch)
        for is_held, group in groups.items():
            gap = pacing.full_look_gap(projects, len(group) if is_held else 0)
            if now - self._full_look_at[is_held] >= gap:
                self._full_look_at[is_held] = now
                min(group, key=lambda watch: watch.read_all_at).want_all()

    def _compare(self, watches: list[Watch], now: float) -> int:
        """Returns how many pull requests their repository has open."""
        try:
            listed = {each.number: each for each in watches[0].forge.open_pull_requests()}
            for watch in watches:
                assert watch.pull.opened
                watch.compare(listed.get(watch.pull.opened.number), now)
        except Exception as error:
            for watch in watches:
                watch.note_trouble(error)
                watch.settle(now)
            return 0
        return len(listed)

    def _tip(self, remote: str, branch: str) -> str | None:
        at, tip = self._tips.get((remote, branch), (-math.inf, None))
        if self._ledger.clock() - at >= _TIP_SECONDS:
            tip = branch_tip(self._project.git(), remote, branch)
            self._tips[remote, branch] = self._ledger.clock(), tip
        return tip
