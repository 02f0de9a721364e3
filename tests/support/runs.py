"""Runs through the real pipeline, with this process as their worker."""

import time
from contextlib import contextmanager, nullcontext
from pathlib import Path
from unittest import mock

from forkyard.forks.records import get_fork
from forkyard.presence.tick import tick
from forkyard.runs import actions
from forkyard.runs.history import history_of
from forkyard.runs.queue.cancellation import cancel_marker
from forkyard.runs.records import get_run
from forkyard.runs.start.request import Request, checks_from
from forkyard.settings.files import edit_file
from forkyard.settings.toml_text import user_file
from forkyard.system import locks, supervision
from forkyard.worker.process import work_on
from tests.support.commands import process_named, wait_for
from tests.support.scripted import rule, scripted_backend, verdict

EDIT = {"write": "a.txt", "content": "changed\n"}
DONE = {"say": "Done."}


@contextmanager
def reserving(reserved):
    """This process takes the worker's lock for what it asks for, and tells no supervisor."""

    def reserve(subjects):
        for subject in subjects - reserved.keys():
            reserved[subject] = locks.named_lock(supervision.worker_lock("run", subject))
            reserved[subject].acquire(timeout=30)

    with mock.patch.object(supervision, "lend_environment", reserve):
        yield


class Yard:
    """One project, with scripted backends: "writer" edits a.txt, and "judge" approves."""

    def __init__(self, ledger, project):
        self.ledger, self.project, self.repo = ledger, project, project.path
        self._reserved = {}
        self.author(rule("", EDIT, DONE))
        self.reviewer(verdict())
        # Many stand-in agents and checks report through files outside their fork.
        self.settings(author="writer", reviewer="judge", permissions="ask")
        self.settings(evidence={"seconds": 0})  # Probes would run each check many times.

    def author(self, *rules, **script):
        scripted_backend("writer", rules, **script)

    def reviewer(self, *rules, **script):
        scripted_backend("judge", rules, **script)

    def settings(self, **values):
        edit_file(user_file(), {(key,): value for key, value in values.items()})

    def start(self, prompt="Change a", *, here=False, checks=None, **asked):
        """Queue a run for a worker of the supervisor's, or with `here` for `drive`."""
        if checks and isinstance(checks[0], str):
            checks = checks_from(checks)
        with reserving(self._reserved) if here else nullcontext():
            return actions.start_run(
                self.ledger, self.project, Request(prompt, checks=checks, **asked)
            )

    def run(self, prompt="Change a", **asked):
        return self.drive(self.start(prompt, here=True, **asked))

    def reply(self, run, text):
        return self.do(actions.reply, run.id, text)

    def resume(self, run):
        return self.do(actions.resume, run.id)

    def do(self, action, *arguments):
        """Perform an action that queues a run, and be that run's worker."""
        with reserving(self._reserved):
            run = action(self.ledger, *arguments)
        return self.drive(run)

    def drive(self, run):
        while self.now(run).is_active:
            if run.id in self._reserved:
                work_on(self.ledger, run.id)
            if self.now(run).is_active:
                time.sleep(0.1)
        if lock := self._reserved.pop(run.id, None):
            lock.release()
        tick(self.ledger)
        return self.now(run)

    def now(self, run):
        with self.ledger.read() as db:
            return get_run(db, run.id)

    def until(self, run, condition):
        return wait_for(lambda: (found := self.now(run)) and condition(found) and found)

    def ended(self, run):
        return self.until(run, lambda found: not found.is_active)

    def kill_worker(self, run, *, for_good=False):
        """The supervisor starts another, which with `for_good` only clears up."""
        name = self.now(run).worker
        if for_good:
            process_named(name).suspend()
            cancel_marker(run.id).touch()
        process_named(name).kill()
        wait_for(lambda: not locks.is_alive(name))

    def history(self, run):
        with self.ledger.read() as db:
            return history_of(db, run.id)

    def folder(self, run):
        with self.ledger.read() as db:
            return Path(get_fork(db, get_run(db, run.id).fork_id).path)
