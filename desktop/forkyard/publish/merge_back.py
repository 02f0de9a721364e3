"""Merge back: whatever a fork holds goes through a run's gate before it can be merged."""

from forkyard.forks.access import require_active
from forkyard.forks.create.setup import project_of
from forkyard.forks.records import Fork
from forkyard.forks.summary import summarise
from forkyard.ledger.store import Ledger
from forkyard.runs.actions import archive, include_edits, start_run
from forkyard.runs.records import Run, get_run
from forkyard.runs.start.request import Request
from forkyard.runs.status import ME, MERGEABLE, Reason, RunStatus
from forkyard.system.errors import ForkyardError


def gate_fork(ledger: Ledger, fork: Fork, reviewer: str | None = None) -> Run:
    """The run that stands for the fork's files. It is queued unless they have had their gate."""
    fork = require_active(ledger, fork)
    with ledger.read() as db:
        run = get_run(db, fork.run_id) if fork.run_id else None
    if run and run.is_active:
        raise ForkyardError(f"The fork's run is {run.status}. Let it end, or cancel it, first.")
    summary = summarise(ledger, fork)
    if summary.is_merged:
        raise ForkyardError(f'{fork.target} already has all that the fork "{fork.name}" holds.')
    if not summary.changed_files:
        raise ForkyardError(f'The fork "{fork.name}" has no changes to merge.')
    if run and run.tree == summary.tree and (run.status in MERGEABLE or run.awaits_review):
        return run
    if run and _stays_with(run):
        include_edits(ledger, run.id)
        with ledger.read() as db:
            return get_run(db, run.id)
    request = Request(fork.name, author=ME, reviewer=reviewer, fork_id=fork.id)
    new = start_run(ledger, project_of(ledger, fork), request)
    if run and run.author == ME and run.status != RunStatus.MERGED:
        archive(ledger, run.id)  # Or it would go on asking for a review of older files.
    return new


def _stays_with(run: Run) -> bool:
    """An agent's work stays with its run. The user's own is gated anew, by today's settings."""
    if run.status == RunStatus.MERGED or run.planning:
        return False
    # Only that run knows in which files to look for conflict markers.
    return run.author != ME or run.reason == Reason.UNRESOLVED_CONFLICT
