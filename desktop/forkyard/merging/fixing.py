"""Sends a run that cannot merge back to its author, and takes it into the queue again."""

from forkyard.ledger.store import Ledger, Transaction
from forkyard.merging.stack import Candidate
from forkyard.runs import prompts
from forkyard.runs.events import RunQueued
from forkyard.runs.events.merges import MergeLeft, MergeProgressed
from forkyard.runs.history import history_of
from forkyard.runs.plan import RunJob
from forkyard.runs.queue.merge_entries import QueueEntry, queue_entries
from forkyard.runs.records import Run, get_run
from forkyard.runs.run_seats import author_seat
from forkyard.runs.status import CUT_OFF, ME, MOST_RESUMES, MergeState, RunStatus
from forkyard.runs.wording import summary
from forkyard.seats.prompts import send

MOST_FIXES = 3  # Each has `attempts` tries of its own.


def give_back(ledger: Ledger, candidate: Candidate, left: MergeLeft) -> None:
    """Give the run back to its author if that may help, else to the user."""
    run, request = candidate.run, candidate.request
    may_fix = request.fix and run.author != ME and run.fork_owner == run.id
    may_fix = may_fix and left.why in ("conflict", "checks_failed")
    with ledger.write(durable=True) as tx:
        now = {entry.run_id: entry.request for entry in queue_entries(tx.db, request.project_id)}
        if now.get(run.id) != request:
            return
        if not may_fix or candidate.entry.fixes >= MOST_FIXES:
            tx.append(left, run.id)
            return
        what = "the conflict" if left.why == "conflict" else "the failed check"
        tx.append(
            MergeProgressed(state=MergeState.FIXING, step=f"{run.author} is fixing {what}"), run.id
        )
        tx.append(
            RunQueued(job=RunJob(kind="update", argument=request.target), for_merge=True), run.id
        )
        # The gate takes in what checks rewrite, with no turn of the author's.
        if left.why == "checks_failed" and not left.files:
            text = prompts.about_failed_merge(request.target, left.detail)
            send(tx, author_seat(tx.db, run), text, origin="gate")


def take_back_fixed(ledger: Ledger, project_id: str) -> None:
    with ledger.read() as db:
        fixing = [e for e in queue_entries(db, project_id) if e.state == MergeState.FIXING]
        if all(get_run(db, entry.run_id).is_active for entry in fixing):
            return
    with ledger.write(durable=True) as tx:
        for entry in queue_entries(tx.db, project_id):
            run = get_run(tx.db, entry.run_id)
            if entry.state == MergeState.FIXING and not run.is_active:
                _take_back(tx, entry, run)


def _take_back(tx: Transaction, entry: QueueEntry, run: Run) -> None:
    history, request = history_of(tx.db, run.id), entry.request
    new_risks = [note.text for note in history.risks(run.tree) if note.text not in request.risks]
    if run.reason in CUT_OFF and history.cut_offs <= MOST_RESUMES:
        tx.append(RunQueued(job=history.job), run.id)
        return
    if run.status != RunStatus.APPROVED:
        why = f"its fix ended as: {summary(run)}. {run.detail}"
    elif request.accepted:
        why = "it is fixed, but you had accepted it as it was. Read it again."
    elif new_risks:
        why = f"it is fixed, but it gained a risk note. {' '.join(new_risks)}"
    else:
        pinned = {"base_commit": run.base_commit, "tree": run.tree}
        tx.append(request.model_copy(update=pinned), run.id)
        return
    tx.append(MergeLeft(why="other", detail=f"Nothing was merged: {why}".strip()), run.id)
