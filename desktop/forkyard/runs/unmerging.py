"""Notices that a target has lost a run's change, so that the run is no longer called merged."""

from forkyard.forks.git.commits import apply_change
from forkyard.hosts.git import Git
from forkyard.ledger.store import Ledger
from forkyard.runs.events import RunUnmerged
from forkyard.runs.events.merges import MergeLeft
from forkyard.runs.history import history_of
from forkyard.runs.records import Run, get_run
from forkyard.runs.status import PullState, RunStatus


def unmerge_if_lost(ledger: Ledger, git: Git, run: Run) -> bool:
    is_merged_here = run.status == RunStatus.MERGED and run.pull_state != PullState.MERGED
    if not is_merged_here or run.is_imported or not _is_lost(git, run):
        return False
    with ledger.write(durable=True) as tx:
        if get_run(tx.db, run.id).commit == run.commit:
            last = history_of(tx.db, run.id).commits[-1]
            tx.append(RunUnmerged(commit=last.commit, approved=last.approved), run.id)
            detail = f"It was merged, but {run.target} no longer has its change."
            tx.append(MergeLeft(why="other", detail=detail), run.id)
    return True


def _is_lost(git: Git, run: Run) -> bool:
    """A rebase or a squash keeps the change, and a deleted target may have been merged on."""
    tip, base, tree = git.commit_of(f"refs/heads/{run.target}"), run.base_commit, run.tree
    if not (tip and base and tree and run.commit) or git.is_ancestor(run.commit, tip):
        return False
    if not (common := git.maybe("merge-base", run.commit, tip)):
        return False
    if git.maybe("rev-list", "-1", "--fixed-strings", f"--grep=Run: {run.id}", f"{common}..{tip}"):
        return False
    again = apply_change(git, base, tree, tip)
    if not again.conflicts:
        return again.tree != git.tree_of(tip)
    return set(git.changed_paths(base, tree)).isdisjoint(git.changed_paths(common, tip))
