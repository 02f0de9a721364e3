"""What must hold after any fault."""

import fcntl
import json
import os
import sqlite3
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path
from unittest import mock

from forkyard import catalog
from forkyard.catalog import rebuild_tables
from forkyard.goals.tables import goals
from forkyard.ledger.queries import read_events
from forkyard.ledger.store import Ledger
from forkyard.presence.queries import present_agents
from forkyard.runs.plan import Plan
from forkyard.runs.records import list_runs
from forkyard.runs.status import COMMITTED, RunStatus
from forkyard.runs.tables import run_plans
from tests.support.repos import git, write_files

EDITS = {
    "staged.txt": "staged, then edited again\n",
    "edited.txt": "edited\n",
    "untracked.txt": "new\n",
    ".env": "SECRET=1\n",
}


def check_database(ledger):
    """It is sound, and rebuilding a copy gives the same tables."""
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, FORKYARD_HOME=folder):
        with ledger.read() as db, closing(sqlite3.connect(Path(folder, "ledger.db"))) as target:
            assert db.exec_driver_sql("PRAGMA integrity_check").scalar() == "ok"
            db.connection.driver_connection.backup(target)
        with closing(Ledger()) as copy:
            live = projected_rows(copy)
            assert rebuild_tables(copy).skipped == 0
            assert projected_rows(copy) == live


def projected_rows(ledger):
    tables = [table for table in catalog.metadata.tables.values() if table.info.get("projected")]
    with ledger.read() as db:
        rows = {table.name: sorted(map(repr, db.execute(table.select()))) for table in tables}
        # A later format writes more keys into a plan, with their defaults.
        plans = db.execute(run_plans.select().order_by(run_plans.c.id))
        rows["run_plans"] = [(r.id, r.prompt, Plan.model_validate_json(r.plan)) for r in plans]
        rows["goals"] = [
            r._asdict() | {"plan": Plan.model_validate_json(r.plan)}
            for r in db.execute(goals.select().order_by(goals.c.id))
        ]
    return rows


def stored_prompts(ledger):
    with ledger.read() as db:
        return Counter(each.decode().text for each in read_events(db, kinds=["seat.prompt"]))


def check_prompts(ledger, accepted):
    stored = stored_prompts(ledger)
    assert {prompt: stored[prompt] for prompt in accepted} == dict.fromkeys(accepted, 1)


def nothing_is_stuck(ledger, records):
    """With no run going on, no agent is shown at work and no agent's process is left."""
    with ledger.read() as db:
        assert not [run for run in list_runs(db) if run.is_active]
        at_work = [a for a in present_agents(db) if a.state not in ("online", "idle") or a.asks]
    assert not at_work
    for seat in records.glob("*.seat"):
        with seat.open() as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def check_one_author(ledger, records):
    complaints = _lines(records / "complaints")
    assert not complaints, complaints
    claimed = set()
    with ledger.read() as db:
        for each in read_events(db, kinds=["run.claimed", "run.ended"]):
            run = each.envelope.subject
            if each.envelope.kind == "run.ended":
                claimed.discard(run)
            else:
                assert run not in claimed, f"{run} was claimed while it had a worker"
                claimed.add(run)


def check_approvals(ledger, repo, records, pushed=()):
    """Each commit of a run holds exactly the files that the reviewer's own record approves."""
    approved = [json.loads(line) for line in _lines(records / "approved")]
    with ledger.read() as db:
        runs = list_runs(db)
    commits = {run.tree for run in runs if run.status in COMMITTED}.union(pushed)
    commits.update(
        git(repo, "for-each-ref", "--format=%(objectname)", "refs/heads/forkyard").split()
    )
    for commit in commits:
        entries = [line.split() for line in git(repo, "ls-tree", commit).splitlines()]
        assert {name: blob for _, _, blob, name in entries} in approved, commit
    check_target(repo, [run for run in runs if run.status == RunStatus.MERGED])


def check_target(repo, merged):
    """Each commit that Forkyard added to main is the reviewed change of one merged run."""
    landed = git(repo, "rev-list", "--invert-grep", "--grep=^Mine$", "--min-parents=1", "main")
    assert sorted(landed.split()) == sorted(run.commit for run in merged)
    for run in merged:
        reviewed = git(repo, "diff", "--raw", run.base_commit, run.tree)
        assert git(repo, "diff", "--raw", f"{run.commit}^", run.commit) == reviewed


class UsersCheckout:
    """A checkout with every kind of uncommitted work."""

    def __init__(self, repo):
        self._repo = repo
        write_files(repo, {"edited.txt": "stashed\n"})
        git(repo, "stash", "--quiet")
        write_files(repo, {"staged.txt": "staged\n"})
        git(repo, "add", "staged.txt")
        write_files(repo, EDITS)
        self._before = self._state()

    def check(self):
        git(self._repo, "fsck", "--strict", "--no-dangling")
        assert self._state() == self._before
        assert not list((self._repo / ".git").rglob("*.lock"))

    def _state(self):
        return (
            {name: (self._repo / name).read_text() for name in EDITS},
            git(self._repo, "status", "--porcelain", "--branch", "--ignored"),
            git(self._repo, "rev-parse", ":staged.txt", "refs/stash"),
        )


def _lines(path):
    return path.read_text().splitlines() if path.exists() else []
