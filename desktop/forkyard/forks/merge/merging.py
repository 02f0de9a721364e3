"""Merging a fork's commit into a branch, and a branch into a fork."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import Timeout

from forkyard.forks.create.scratch import scratch_fork
from forkyard.forks.create.setup import CommandFailedError, require_success
from forkyard.forks.events import ForkMerged, ForkUpdated
from forkyard.forks.freeze.freeze import freeze, reset_files
from forkyard.forks.git import worktrees
from forkyard.forks.git.commits import commit_tree, merge_trees, own_commit, stand_in
from forkyard.forks.merge.fast_forward import Landing, MergeRefusedError
from forkyard.forks.providers.interface import Progress, no_progress
from forkyard.forks.records import Fork
from forkyard.forks.workspace import Workspace
from forkyard.hosts.git import Git
from forkyard.hosts.logged_command import run_logged
from forkyard.ledger.envelope import USER
from forkyard.ledger.store import Ledger
from forkyard.projects.registry import Project
from forkyard.settings.schema import Check, ForkSettings
from forkyard.system.locks import named_lock
from forkyard.system.text import listing, slug

__all__ = ["BroughtIn", "MergeRefusedError", "Merged", "bring_in", "catch_up", "merge_commit"]


@dataclass(frozen=True)
class Merged:
    commit: str  # Where the target is now.
    target: str


@dataclass(frozen=True)
class BroughtIn:
    target_commit: str
    conflicts: list[str]


async def merge_commit(
    ledger: Ledger,
    project: Project,
    fork: Fork,
    commit: str,
    target: str,
    *,
    message: str,
    checks: Sequence[Check],
    log_folder: Path,
    fork_settings: ForkSettings,
    progress: Progress | None = None,
) -> Merged:
    """Merge `commit` into the branch `target`, or change nothing. `message` is a merge commit's."""
    report = progress or no_progress
    git = project.git()
    async with _one_merge_at_a_time(project, report):
        landing = await asyncio.to_thread(_plan, git, fork, commit, target, message)
        required = [check for check in checks if check.required]
        if required and landing.new not in (commit, landing.old):
            steps = _Steps(report)
            steps.begin(f"{target} has moved: building the merge")
            where = (landing.new, fork_settings, log_folder)
            place = scratch_fork(ledger, project, *where, like=fork, progress=steps.begin)
            await steps.follow(_check(place, required, target, log_folder, steps.begin))
        report(f"Merging into {target}")
        await asyncio.to_thread(_land, ledger, fork, landing, commit)
    return Merged(landing.new, target)


def bring_in(ledger: Ledger, fork: Fork, base_commit: str, target: str) -> BroughtIn:
    """Merge `target` into the fork's files, leaving conflict markers. It becomes their base."""
    workspace = Workspace(fork)
    git = workspace.source
    target_commit = _tip(git, target)
    ours = stand_in(git, freeze(ledger, fork), base_commit)
    theirs = _knowing_the_copies(git, fork, target_commit)
    # Git labels conflict markers with the names that it is given.
    named = theirs == target_commit == git.commit_of(target) and target[0] != "-"
    merged = merge_trees(git, ours, target if named else theirs)
    workspace.provider.send(fork, target_commit)
    workspace.keep(target_commit)
    _move_head(workspace, target_commit, target)
    reset_files(ledger, fork, merged.tree)
    ledger.append(ForkUpdated(base_commit=target_commit), fork.id)
    return BroughtIn(target_commit, merged.conflicts)


def catch_up(ledger: Ledger, fork: Fork) -> Fork:
    """Before a new run in a used fork: what its target has already is no part of the change."""
    workspace = Workspace(fork)
    git, base = workspace.source, fork.base_commit
    if not (tip := git.commit_of(f"refs/heads/{fork.target}") if fork.target else None):
        return fork
    common = None
    if head := worktrees.recorded_head(
        workspace
    ):  # The user may have rebased it, or merged into it.
        workspace.provider.bring_home(fork, head)
        common = git.maybe("merge-base", head, tip)
    for commit in (fork.merged_commit, common):
        if commit and git.is_ancestor(base, commit) and git.is_ancestor(commit, tip):
            base = commit
    if base == fork.base_commit:
        return fork
    workspace.provider.send(fork, base)
    workspace.keep(base)
    ledger.append(ForkUpdated(base_commit=base), fork.id)
    return replace(fork, base_commit=base)


def _move_head(workspace: Workspace, target_commit: str, target: str) -> None:
    """So that git in the fork shows the fork's own change. Its commits stay in its history."""
    git, head = workspace.git, workspace.git.commit_of("HEAD")
    if not head or git.is_ancestor(target_commit, head):
        return
    new = target_commit
    if not git.is_ancestor(head, target_commit):
        tree = merge_trees(git, head, target_commit).tree
        new = own_commit(git, tree, [head, target_commit], f"Update from {target}")
    # An agent may have checked out one of the user's branches, which must not move.
    detach = () if git.current_branch() == workspace.fork.branch else ("--no-deref",)
    git.raw("update-ref", *detach, "-m", f"Update from {target}", "HEAD", new, head)


class _Steps:
    """Progress cancels work by raising, so it is told again and again during a long command."""

    def __init__(self, report: Progress) -> None:
        self._report, self._phrase = report, ""

    def begin(self, phrase: str) -> None:
        self._phrase = phrase
        self._report(phrase)

    async def follow(self, work: Awaitable[None]) -> None:
        task = asyncio.ensure_future(work)
        try:
            while not (await asyncio.wait([task], timeout=0.2))[0]:
                self._report(self._phrase)
        finally:
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)
        task.result()


@asynccontextmanager
async def _one_merge_at_a_time(project: Project, report: Progress) -> AsyncIterator[None]:
    lock = named_lock(f"merge-{project.id}")
    while not lock.is_locked:
        try:
            lock.acquire(blocking=False)
        except Timeout:
            report("Waiting for another merge")
            await asyncio.sleep(0.5)
    try:
        yield
    finally:
        lock.release()


async def _check(
    place: AbstractAsyncContextManager[Workspace],
    checks: list[Check],
    target: str,
    log_folder: Path,
    report: Progress,
) -> None:
    try:
        async with place as workspace:
            for number, check in enumerate(checks, 1):
                report(f'Running the check "{check.name}"')
                output = log_folder / f"merge-{number}-{slug(check.name, fallback='check')}.log"
                result = await run_logged(
                    workspace.host, check.cmd, cwd=workspace.path, log=output, timeout=check.timeout
                )
                require_success(f'The check "{check.name}"', result, output)
    except CommandFailedError as error:
        raise MergeRefusedError(
            f"Nothing was merged: {target} has moved, and the change does not pass on top of it."
            f"\n{error}".strip(),
            reason="checks_failed",
        ) from None


def _tip(git: Git, target: str) -> str:
    if "\0" in target or not (
        tip := git.maybe("show-ref", "--verify", "-s", f"refs/heads/{target}")
    ):
        raise MergeRefusedError(f'There is no branch "{target}". Choose another target.')
    return tip


def _plan(git: Git, fork: Fork, commit: str, target: str, message: str) -> Landing:
    old = _tip(git, target)
    if git.is_ancestor(commit, old):
        new = old
    elif git.is_ancestor(old, commit):
        new = commit
    else:
        merged = merge_trees(git, _knowing_the_copies(git, fork, old), commit)
        if merged.conflicts:
            raise MergeRefusedError(
                f"The change conflicts with {target} in {listing(merged.conflicts)}. "
                "Nothing was merged.",
                merged.conflicts,
                reason="conflict",
            )
        new = commit_tree(git, merged.tree, [old, commit], message)
    landing = Landing(git, target, old, new, fork.dirty_commit)
    landing.check()
    return landing


def _knowing_the_copies(git: Git, fork: Fork, tip: str) -> str:
    """If the user has since committed the files that the fork began with, those are common."""
    if not fork.dirty_commit:
        return tip
    merged = merge_trees(git, tip, fork.dirty_commit)
    if merged.conflicts or merged.tree != git.tree_of(tip):
        return tip
    return stand_in(git, merged.tree, tip, fork.dirty_commit)


def _land(ledger: Ledger, fork: Fork, landing: Landing, commit: str) -> None:
    landing.land()
    tree = landing.git.text("rev-parse", f"{commit}^{{tree}}")
    merged = ForkMerged(merged_commit=commit, merged_tree=tree, merged_into=landing.target)
    ledger.append(merged, fork.id, actor=USER, durable=True)
