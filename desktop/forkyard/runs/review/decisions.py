"""The user's own verdicts: on an escalated run, or accepting a change that was not approved."""

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import Timeout

from forkyard.hosts.git import Git
from forkyard.ledger.envelope import USER
from forkyard.ledger.events import Event
from forkyard.ledger.store import Ledger
from forkyard.projects.registry import Project
from forkyard.runs import rules
from forkyard.runs.actions import decision_lock
from forkyard.runs.commit import commit_run, identity
from forkyard.runs.events import Reviewed, RunCommitted, RunEnded
from forkyard.runs.history import history_of
from forkyard.runs.plan import plan_of
from forkyard.runs.queue.merge_entries import MergeOptions, queue_if_asked, queue_in, withdraw_in
from forkyard.runs.records import Run, get_run, run_project
from forkyard.runs.status import COMMITTED, ME, MERGEABLE, Reason, RunStatus
from forkyard.system import locks
from forkyard.system.errors import BadInputError, ForkyardError


@contextmanager
def deciding(ledger: Ledger, run_id: str) -> Iterator[tuple[Run, Project]]:
    """Hold a run that has ended, so that nothing queues it while git works."""
    with ledger.read() as db:
        run = get_run(db, run_id)
    lock = locks.named_lock(decision_lock(run.id))
    try:
        lock.acquire(timeout=1)
    except Timeout:
        raise ForkyardError("The run is being accepted or pushed just now.") from None
    try:
        # A write waits for any request that saw the lock free.
        with ledger.write() as tx:
            run = get_run(tx.db, run.id)
            rules.require(rules.decide, run)
            project = run_project(tx.db, run)
        yield run, project
    finally:
        lock.release()


def accept(ledger: Ledger, run_id: str, tree: str | None = None) -> Run:
    """Commit a frozen tree, by default the latest, without an approval."""
    with deciding(ledger, run_id) as (run, project):
        with ledger.read() as db:
            history = history_of(db, run.id)
        frozen = [c.frozen for c in history.checkpoints if c.frozen.base_commit == run.base_commit]
        chosen = [f for f in frozen if f.files and f.tree.startswith(tree or run.tree or "?")]
        rules.require(rules.accept, run)
        if run.status in MERGEABLE and run.goal_id and not (tree or run.merge_state):
            with ledger.write(durable=True) as tx:
                if plan_of(tx.db, run.id).merge:  # A task that a risk note held back.
                    queue_in(tx, run, MergeOptions(fix=True))
                    return run
        if run.status in COMMITTED and not tree:
            raise ForkyardError(f"The run is already {run.status}.")
        if tree and len({f.tree for f in chosen}) != 1:
            raise BadInputError(f'"{tree}" does not name one frozen tree of this run.')
        if not chosen:
            raise ForkyardError("The run has no frozen change to accept.")
        committed = _commit(ledger, project.git(), run, chosen[-1].tree, approved=False)
        detail = f"You accepted it when it was {run.status}"
        detail += f" ({run.reason})." if run.reason else "."
        known = {"after": "edits", "checks": history.exit_codes(committed.tree)}
        again = [chosen[-1].model_copy(update=known)] if committed.tree != run.tree else []
        return _record(
            ledger, run, *again, committed, RunEnded(status=RunStatus.ACCEPTED, detail=detail)
        )


def approve(ledger: Ledger, run_id: str, seen: str | None = None) -> Run:
    """`seen` is the tree that the user was shown."""
    with deciding(ledger, run_id) as (run, project):
        tree = _escalated_tree(run)
        if seen not in (None, tree):
            raise ForkyardError("The change is no longer the one that you read. Read it again.")
        committed = _commit(ledger, project.git(), run, tree, approved=True)
        review = Reviewed(tree=tree, attempt=run.attempt, reviewer=ME, decision="approve")
        return _record(ledger, run, review, committed, RunEnded(status=RunStatus.APPROVED))


def reject(ledger: Ledger, run_id: str, reason: str = "") -> Run:
    with deciding(ledger, run_id) as (run, _):
        tree, reason = _escalated_tree(run), reason.strip() or "You rejected it."
        review = Reviewed(
            tree=tree, attempt=run.attempt, reviewer=ME, decision="reject", reason=reason
        )
        ended = RunEnded(status=RunStatus.REJECTED, reason=Reason.REVIEW_REJECTED, detail=reason)
        return _record(ledger, run, review, ended)


def _escalated_tree(run: Run) -> str:
    rules.require(rules.review, run)
    assert run.tree
    return run.tree


def _commit(ledger: Ledger, git: Git, run: Run, tree: str, *, approved: bool) -> RunCommitted:
    with ledger.read() as db:
        plan, history = plan_of(db, run.id), history_of(db, run.id)
    return commit_run(git, run, plan, history, tree, identity(git), approved=approved)


def _record(ledger: Ledger, run: Run, *events: Event) -> Run:
    with ledger.write(durable=True) as tx:
        withdraw_in(tx, run.id, "You decided on it anew.")
        for event in events:
            tx.append(event, run.id, actor=USER)
        queue_if_asked(tx, run.id)
        return get_run(tx.db, run.id)
