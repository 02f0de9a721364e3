"""Takes an approved or accepted run into a branch of the user's."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from forkyard.forks.access import refresh_status
from forkyard.forks.freeze.freeze import peek
from forkyard.forks.git.checkout import NotACheckoutError
from forkyard.forks.merge.merging import Merged, merge_commit
from forkyard.forks.workspace import Workspace
from forkyard.hosts.git import Git
from forkyard.hosts.interface import HostLostError
from forkyard.ledger.envelope import USER
from forkyard.ledger.store import Ledger
from forkyard.runs.commands import rules
from forkyard.runs.events import RunMerged, RunPublished
from forkyard.runs.plan import plan_of
from forkyard.runs.publish.commit import reworded, split_message
from forkyard.runs.records import Run, get_run, run_folder, run_fork, run_project
from forkyard.runs.review.decisions import deciding
from forkyard.system.errors import BadInputError, ForkyardError, Remedy
from forkyard.system.text import listing


class ForkEditedError(ForkyardError):
    def __init__(self, files: list[str]) -> None:
        super().__init__(
            f"The fork was edited after the gate: {listing(files)}. Those edits are not in the "
            "commit.",
            remedies=[Remedy.INCLUDE_EDITS, Remedy.IGNORE_EDITS],
        )
        self.files = files


def commit_message(ledger: Ledger, run_id: str) -> str:
    """The part of the run's commit message that the user may edit."""
    with ledger.read() as db:
        run = get_run(db, run_id)
        git = run_project(db, run).git()
    return split_message(git, _recorded_commit(run))[0]


def merge(
    ledger: Ledger,
    run_id: str,
    target: str | None = None,
    message: str | None = None,
    ignore_edits: bool = False,
    progress: Callable[[str], None] | None = None,
) -> Merged:
    with deciding(ledger, run_id) as (run, project):
        rules.require(rules.merge, run)
        git = project.git()
        verified_commit(git, run)
        if not (target := target or run.target):
            raise BadInputError(
                "The run did not start from a branch.", remedies=[Remedy.NAME_TARGET]
            )
        with ledger.read() as db:
            fork, plan = run_fork(db, run), plan_of(db, run.id)
        if not ignore_edits:
            require_unedited(ledger, git, run)
        commit = with_message(ledger, git, run, message)
        merging = merge_commit(
            ledger,
            project,
            fork,
            commit,
            target,
            message=f"Merge {run.branch} into {target}",
            checks=plan.checks,
            log_folder=run_folder(run.id) / "merge",
            fork_settings=plan.fork,
            progress=progress,
        )
        merged = asyncio.run(merging)
        done = RunMerged(commit=merged.commit, target=merged.target)
        ledger.append(done, run.id, actor=USER, durable=True)
        return merged


def promote(ledger: Ledger, run_id: str) -> str:
    """Create the branch promoted/<id>, and change nothing else."""
    with deciding(ledger, run_id) as (run, project):
        git, branch = project.git(), f"promoted/{run.id}"
        commit = verified_commit(git, run)
        existing = git.commit_of(f"refs/heads/{branch}")
        if existing and existing != commit:
            raise ForkyardError(f"The branch {branch} exists at another commit. Delete it first.")
        if not existing:
            git.raw("update-ref", f"refs/heads/{branch}", commit, "")
            ledger.append(RunPublished(commit=commit, branch=branch), run.id, actor=USER)
        return branch


def verified_commit(git: Git, run: Run) -> str:
    commit = _recorded_commit(run)
    if git.tree_of(f"refs/heads/{run.branch}") != run.tree:
        raise ForkyardError(
            f"The branch {run.branch} no longer has the tree that was {run.status}. "
            f"To put it back: git branch -f {run.branch} {commit}"
        )
    return commit


def with_message(ledger: Ledger, git: Git, run: Run, message: str | None) -> str:
    """The run's commit, made again if the user edited its message."""
    if not (again := reworded(git, run, message)):
        return _recorded_commit(run)
    ledger.append(again, run.id, actor=USER, durable=True)
    return again.commit


def _recorded_commit(run: Run) -> str:
    rules.require(rules.publish, run)
    assert run.commit
    return run.commit


def require_unedited(ledger: Ledger, git: Git, run: Run) -> None:
    with ledger.read() as db:
        fork = run_fork(db, run)
    # The approved tree is here, so a host that is down, or a broken fork, should not hold it up.
    with suppress(HostLostError, NotACheckoutError):
        is_there = refresh_status(ledger, fork).status == "active"
        is_there = is_there and Workspace(fork).files.exists(
            fork.path
        )  # A remote one is not refreshed.
        if is_there and run.tree and (edited := git.changed_paths(run.tree, peek(ledger, fork))):
            raise ForkEditedError(edited)
