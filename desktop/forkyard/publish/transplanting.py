"""Puts a run's change on the remote's own branch, so that no unpushed commit goes along."""

import asyncio
from dataclasses import dataclass

from forkyard.forks.create.scratch import Scratch
from forkyard.forks.git.commits import apply_change, stand_in
from forkyard.forks.providers.interface import no_progress
from forkyard.hosts.git import Git, GitError
from forkyard.hosts.interface import Completed
from forkyard.ledger.store import Ledger
from forkyard.projects.registry import Project
from forkyard.projects.settings import project_settings
from forkyard.runs.checks.consent import require_consent
from forkyard.runs.checks.runner import CheckRunner, Failure
from forkyard.runs.history import history_of
from forkyard.runs.plan import plan_of
from forkyard.runs.records import Run, run_fork
from forkyard.runs.run_seats import referee_for
from forkyard.system.errors import ForkyardError, Remedy
from forkyard.system.text import listing
from forkyard.system.threads import blocking

_ONLY_OBJECTS = ("-q", "--no-tags", "--no-write-fetch-head", "--refmap=")


@dataclass(frozen=True)
class Placement:
    """The commit that the pushed change stands on, and the tree that it gives."""

    onto: str
    tree: str
    also_pushed: tuple[str, ...] = ()  # The subjects of unpushed commits below it.


def place(
    ledger: Ledger, project: Project, run: Run, tip: str | None, remote: str, *, with_unpushed: bool
) -> Placement:
    """`tip` is the target's on the remote, if the remote has that branch."""
    assert run.base_commit and run.tree
    git, base = project.git(), run.base_commit
    options = ("--format=%s", "--no-show-signature", base, "--not", tip or f"--remotes={remote}")
    unpushed = tuple(git.text("log", *options, "--").splitlines())
    if with_unpushed or not unpushed:
        return Placement(base, run.tree, unpushed)
    why = f"{remote} lacks the branch that it is for."
    # The older commit is for a change that conflicts only with what others have pushed since.
    shared = git.maybe("merge-base", base, tip) if tip else None
    for onto in dict.fromkeys(filter(None, (tip, shared))):
        moved = apply_change(git, base, run.tree, onto)
        if moved.conflicts:
            why = f"Without them it conflicts in {listing(moved.conflicts)}."
        elif moved.tree == git.tree_of(onto):
            why = "Without them it changes nothing."
        elif failure := asyncio.run(_check(ledger, project, run, stand_in(git, moved.tree, onto))):
            why = f"Without them it does not pass. {failure.detail}"
        else:
            return Placement(onto, moved.tree)
    named = listing([f"“{subject}”" for subject in unpushed])
    raise ForkyardError(
        f"Nothing was pushed: the change depends on commits that {remote} lacks: {named}.\n{why}",
        remedies=[Remedy.PUSH_THOSE_TOO],
    )


async def _check(ledger: Ledger, project: Project, run: Run, commit: str) -> Failure | None:
    with ledger.read() as db:
        plan, fork, history = plan_of(db, run.id), run_fork(db, run), history_of(db, run.id)
    # The user accepted the change without those that it failed.
    failed = {check.name for check in history.latest_checks(run.tree) if check.failed}
    checks = [check for check in plan.merge_checks if check.name not in failed]
    if not (checks or plan.fork.setup):
        return None
    await require_consent(ledger, run, plan, plan.checks)
    slots, referee = project_settings(project).max_parallel_checks, referee_for(ledger, run)
    runner = CheckRunner(run, slots, lambda e: ledger.append(e, run.id), referee, on_merge=True)
    scratch = Scratch(ledger, project, plan.fork, fork)
    try:
        return await runner.check_commit(checks, scratch, commit, no_progress)
    finally:
        await blocking(scratch.close)


def remote_tip(git: Git, remote: str, branch: str | None) -> str | None:
    """Fetches its commits, and moves no ref. If the remote does not answer, the last known."""
    if not branch:
        return None
    try:
        return branch_tip(git, remote, branch)
    except GitError:
        if known := git.commit_of(f"refs/remotes/{remote}/{branch}"):
            return known
        raise


def branch_tip(git: Git, remote: str, branch: str) -> str | None:
    """Fetches its commits, and moves no ref. None if the remote has no such branch."""
    ref = f"refs/heads/{branch}"
    for address in (remote, git.text("remote", "get-url", "--push", "--", remote)):
        if not (asked := ask_remote(git, "ls-remote", "--", address, ref, seconds=60)).exit_code:
            listed = (n.split("\t") for n in asked.stdout.decode(errors="replace").splitlines())
            tip = next((commit for commit, name in listed if name == ref), None)
            if tip and not git.commit_of(tip):
                fetch_objects(git, address, ref)
            return tip
    raise GitError("ls-remote", asked)


def fetch_objects(git: Git, remote: str, ref: str) -> None:
    if (done := ask_remote(git, "fetch", *_ONLY_OBJECTS, "--", remote, ref, seconds=900)).exit_code:
        raise GitError("fetch", done)


def ask_remote(git: Git, *arguments: str, seconds: float) -> Completed:
    """A connection that went dead, as in sleep, would hold git for good."""
    try:
        return git.attempt(*arguments, timeout=seconds)
    except TimeoutError as error:
        return Completed(1, b"", str(error).encode())
