"""Deletes old runs with their refs, snapshots and logs. Their usage stays."""

from dataclasses import dataclass

from sqlalchemy import Connection

from forkyard.forks.events import ForkDeleted
from forkyard.forks.git.commits import delete_refs
from forkyard.forks.git.worktrees import list_worktrees
from forkyard.forks.providers.interface import Progress, no_progress
from forkyard.forks.records import Fork, get_fork
from forkyard.forks.sandbox.hosts import private_folder
from forkyard.goals.records import list_goals
from forkyard.hosts.files import LocalFiles
from forkyard.hosts.git import Git
from forkyard.ledger.envelope import USER
from forkyard.ledger.store import Ledger
from forkyard.runs.records import Run, run_folder, run_project, runs_where
from forkyard.runs.tables import runs
from forkyard.system import folders
from forkyard.upkeep.events import RunDeleted
from forkyard.upkeep.logs import agents_logs, delete_log


@dataclass(frozen=True)
class OldRuns:
    deletable: list[Run]
    kept: dict[Run, str]  # With why.


def old_runs(db: Connection, project_id: str | None, before: float) -> OldRuns:
    everything = runs_where(db, *([runs.c.project_id == project_id] if project_id else []))
    open_goals = {g.id for g in list_goals(db, project_id, ["proposed", "agreed", "paused"])}
    old = [r for r in everything if r.updated_at <= before and not (r.is_active or r.merge_state)]
    kept = {}
    for run in old:
        if run.goal_id in open_goals:
            kept[run] = "its goal is open"
        elif run.is_in_review and not run.archived:
            kept[run] = "its pull request is open"
        elif (fork := _own_fork(db, run)) and fork.status != "removed":
            kept[run] = "its fork is still there"
    going = {run.id: run for run in old if run not in kept}
    while needed := _needed(going, [run for run in everything if run.id not in going]):
        kept |= {going.pop(run.id): "a run that stays needs it" for run in needed}
    return OldRuns(list(going.values()), kept)


def delete_runs(ledger: Ledger, confirmed: list[Run], progress: Progress = no_progress) -> int:
    """Delete runs for good, and return how many. Git collects what nothing else reaches."""
    with ledger.read() as db:
        still = set(old_runs(db, None, max((r.updated_at for r in confirmed), default=0)).deletable)
    going = [run for run in confirmed if run in still]
    for number, run in enumerate(going, 1):
        progress(f"Deleting run {number:,} of {len(going):,}")
        with ledger.read() as db:
            fork = _own_fork(db, run)
            logs = agents_logs(db, runs.c.id == run.id)
            folder = run_project(db, run).path if run.project_id else None
        if folder and (folder / ".git").exists() and not run.is_imported:
            _delete_refs(Git(folder), run, fork)
        with ledger.write(durable=True) as tx:
            tx.append(RunDeleted(), run.id, actor=USER)
            if fork:
                tx.append(ForkDeleted(), fork.id, actor=USER)
        for path in (run_folder(run.id), *([private_folder(fork.id)] if fork else [])):
            LocalFiles().delete(str(path))
        for log in (*logs, *(folders.data("logs", "forks").glob(f"{fork.id}-*") if fork else ())):
            delete_log(log)
    return len(going)


def _own_fork(db: Connection, run: Run) -> Fork | None:
    return get_fork(db, run.fork_id) if run.fork_id and run.fork_owner == run.id else None


def _needed(going: dict[str, Run], staying: list[Run]) -> list[Run]:
    links = {link for run in staying for link in (run.after_run, run.fork_id, run.goal_id) if link}
    return [run for run in going.values() if links.intersection((run.id, run.fork_id, run.goal_id))]


def _delete_refs(git: Git, run: Run, fork: Fork | None) -> None:
    own = [f"refs/forkyard/commits/{run.id}"]
    own += [f"refs/forkyard/{kind}/{fork.id}" for kind in ("forks", "snapshots")] if fork else []
    checked_out = {worktree.branch for worktree in list_worktrees(git)}
    for branch in {run.branch, fork and fork.branch} - {None} - checked_out:
        # A branch stays if the user has added a commit to it.
        tip = git.commit_of(f"refs/heads/{branch}")
        if tip and git.text("for-each-ref", "--count=1", "--contains", tip, *own):
            git.raw("update-ref", "-d", f"refs/heads/{branch}", tip)
    delete_refs(git, own)
