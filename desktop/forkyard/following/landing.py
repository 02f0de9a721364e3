"""Merging on the forge, and recording a merge that happened there."""

from contextlib import suppress

from forkyard.forges.interface import Forge
from forkyard.forks.events import ForkMerged
from forkyard.hosts.git import Git, GitError
from forkyard.ledger.store import Ledger
from forkyard.publish.transplanting import branch_tip
from forkyard.runs.actions import cancel
from forkyard.runs.events import RunMerged, RunWarned
from forkyard.runs.history.pull import Pull
from forkyard.runs.queue.merge_entries import withdraw_in
from forkyard.runs.records import Run, get_run
from forkyard.system.errors import ForkyardError


def merge_on_forge(forge: Forge, pull: Pull) -> None:
    """It names the head that passed the gate, so the forge refuses if the branch has moved."""
    assert pull.opened and pull.pushed
    if not (methods := forge.repository().merge_methods):
        raise ForkyardError("The repository allows no way to merge that Forkyard knows.")
    forge.merge(pull.opened.number, pull.pushed.commit, methods[0])


def mark_merged(ledger: Ledger, git: Git, run: Run, pull: Pull) -> None:
    """A run that is at work is stopped first, and keeps its files."""
    assert pull.opened and pull.seen
    if run.is_active:
        cancel(ledger, run.id)
        return
    seen, pushed = pull.seen, pull.pushed
    with suppress(GitError):  # For the runs that start on top of this one.
        branch_tip(git, pull.opened.home, seen.base_branch)
    commit = git.commit_of(seen.merge_commit or seen.head)
    if commit:
        git.raw("update-ref", f"refs/forkyard/commits/{run.id}/{commit}", commit)
    target, note = run.target or seen.base_branch, ""
    if not pushed or pushed.commit != seen.head:
        note = f"It was merged at {seen.head[:12]}, which had not been through the gate."
    elif pushed.tree != run.tree:
        note = "It was merged without the run's latest change, which is still in its fork."
    with ledger.write(durable=True) as tx:
        if not get_run(tx.db, run.id).is_editable:
            return
        withdraw_in(tx, run.id, "Its pull request was merged.")
        at = seen.merge_commit or seen.head
        tx.append(RunMerged(commit=at, target=target, own_commit=commit), run.id)
        if note:
            tx.append(RunWarned(text=note), run.id)
        elif commit and run.fork_id and run.tree and run.fork_owner == run.id:
            merged = ForkMerged(
                merged_commit=commit,
                merged_tree=run.tree,
                merged_into=target,
                reviewed_commit=run.commit,
            )
            tx.append(merged, run.fork_id)
