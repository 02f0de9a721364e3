"""Runs through the real pipeline, with this process as their worker."""

from pathlib import Path

from forkyard.forks.records import get_fork
from forkyard.runs.commands import actions
from forkyard.runs.history import history_of
from forkyard.runs.records import get_run
from forkyard.runs.start.request import Request, checks_from
from forkyard.runs.worker.process import work_on
from forkyard.settings.files import edit_file
from forkyard.settings.toml_text import user_file
from forkyard.system import locks
from tests.support.commands import process_named, wait_for
from tests.support.scripted import rule, scripted_backend, verdict

EDIT = {"write": "a.txt", "content": "changed\n"}
DONE = {"say": "Done."}


class Yard:
    """One project, with scripted backends: "writer" edits a.txt, and "judge" approves."""

    def __init__(self, ledger, project):
        self.ledger, self.project, self.repo = ledger, project, project.path
        self.author(rule("", EDIT, DONE))
        self.reviewer(verdict())
        # Many stand-in agents and checks report through files outside their fork.
        self.settings(author="writer", reviewer="judge", permissions="ask")

    def author(self, *rules, **script):
        scripted_backend("writer", rules, **script)

    def reviewer(self, *rules, **script):
        scripted_backend("judge", rules, **script)

    def settings(self, **values):
        edit_file(user_file(), {(key,): value for key, value in values.items()})

    def start(self, prompt="Change a", *, here=False, checks=None, **asked):
        """Queue a run for a detached worker."""
        if checks and isinstance(checks[0], str):
            checks = checks_from(checks)
        request = Request(prompt, checks=checks, **asked)
        return actions.start_run(self.ledger, self.project, request, here=here)

    def run(self, prompt="Change a", **asked):
        return self.drive(self.start(prompt, here=True, **asked))

    def reply(self, run, text):
        return self.drive(actions.reply(self.ledger, run.id, text, here=True))

    def resume(self, run):
        return self.drive(actions.resume(self.ledger, run.id, here=True))

    def drive(self, run):
        work_on(self.ledger, run.id, foreground=True)
        return self.now(run)

    def now(self, run):
        with self.ledger.read() as db:
            return get_run(db, run.id)

    def until(self, run, condition):
        return wait_for(lambda: (found := self.now(run)) and condition(found) and found)

    def ended(self, run):
        return self.until(run, lambda found: not found.is_active)

    def kill_worker(self, run):
        """Kill the detached worker that `start` started."""
        name = self.now(run).worker
        process_named(name).kill()
        wait_for(lambda: not locks.is_alive(name))

    def history(self, run):
        with self.ledger.read() as db:
            return history_of(db, run.id)

    def folder(self, run):
        with self.ledger.read() as db:
            return Path(get_fork(db, get_run(db, run.id).fork_id).path)
