"""What the user asks of the merge queue."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from forkyard.forks.merge.fast_forward import MergeRefusedError, tip_of
from forkyard.forks.providers.interface import Progress
from forkyard.goals.branch import follow_branches
from forkyard.goals.progress import agreed_goals, progress_of
from forkyard.goals.rules import GoalStatus
from forkyard.ledger.store import Ledger
from forkyard.merging.driver import QUEUEING
from forkyard.merging.holds import why_not_automatic
from forkyard.projects.registry import Project
from forkyard.projects.settings import project_settings
from forkyard.publish.verifying import require_unedited, require_whole_branch, verified_commit
from forkyard.runs import rules
from forkyard.runs.commit import message_of
from forkyard.runs.history import history_of
from forkyard.runs.queue.merge_entries import (
    MergeOptions,
    goes_by_pull_request,
    queue_entries,
    queue_in,
    unmerged_predecessors,
    withdraw_in,
)
from forkyard.runs.records import Run, get_run, run_project, runs_of_race, runs_where
from forkyard.runs.status import ACTIVE, MERGEABLE, RunStatus
from forkyard.runs.tables import runs
from forkyard.system import supervision
from forkyard.system.errors import ForkyardError, Remedy
from forkyard.system.locks import named_lock


@dataclass(frozen=True)
class Merged:
    commit: str  # Where the target is now.
    target: str


def enqueue(ledger: Ledger, run_id: str, options: MergeOptions) -> list[Run]:
    """Returns the runs that it queued: those that this one builds on, then this one."""
    follow_branches(ledger, run_id)
    with ledger.read() as db:
        run = get_run(db, run_id)
        rules.require(rules.merge, run)
        if not options.target and goes_by_pull_request(db, run):
            raise ForkyardError(
                "This project merges through pull requests (merge.via), so nothing was merged. "
                f"To open one: `forkyard pull-request {run.name}`. Or merge it here.",
                remedies=[Remedy.NAME_TARGET],
            )
        chain = [each for each in unmerged_predecessors(db, run) if not each.merge_state]
        project = run_project(db, run)
    git = project.git()
    project_settings(project)  # Refuses now what would hold the queue.
    for each in (*chain, run):
        commit = verified_commit(ledger, git, each)
        require_unedited(ledger, git, each, ignore=options.ignore_edits)
        require_whole_branch(ledger, git, each)
    message_of(git, commit, options.message)  # Refuses an empty one.
    if target := options.target or run.target:
        tip_of(git, target)
    with ledger.write(durable=True) as tx:
        for each in (*chain, run):
            now = get_run(tx.db, each.id)
            rules.require(rules.merge, now)
            if now.tree != each.tree:
                raise ForkyardError("The run changed meanwhile. Read it again.")
            message = options.message if each is run else None
            queue_in(tx, now, replace(options, target=target, message=message))
    return [*chain, run]


def enqueue_all(
    ledger: Ledger, run_ids: Sequence[str], options: MergeOptions
) -> tuple[list[Run], dict[str, ForkyardError]]:
    """Returns what is queued, and why the rest is not."""
    queued: dict[str, Run] = {}
    refused = {}
    # Until all are in, no worker may take the first few for a batch.
    with named_lock(QUEUEING):
        for run_id in run_ids:
            try:
                if run_id not in queued:
                    queued |= {run.id: run for run in enqueue(ledger, run_id, options)}
            except ForkyardError as error:
                refused[run_id] = error
    return list(queued.values()), refused


def wait_for_merges(ledger: Ledger, queued: Sequence[Run], progress: Progress) -> None:
    """Wait until these runs have left the queue. If interrupted, it takes them out."""
    run_ids, watch = {run.id for run in queued}, supervision.Watch()
    try:
        while True:
            with ledger.read() as db:
                own = [entry for entry in queue_entries(db) if entry.run_id in run_ids]
            if not own:
                return
            steps = (*watch.problems(run_ids), *(entry.step for entry in own if entry.step))
            progress(next(iter(steps), "Waiting in the merge queue"))
            watch.pause()
    except BaseException:
        for run in queued:
            with suppress(ForkyardError):
                withdraw(ledger, run.id)
        raise


def require_merged(ledger: Ledger, run_id: str) -> Merged:
    with ledger.read() as db:
        history = history_of(db, run_id)
    if left := history.merge.left:
        remedy = f"\nTo allow that and go on: forkyard allow {run_id}" if left.kept else ""
        raise MergeRefusedError(left.detail + remedy, left.files, reason=left.why)
    if not history.merge.done:
        raise MergeRefusedError("Nothing was merged: the run changed while it was in the queue.")
    return Merged(history.merge.done.commit, history.merge.done.target)


def withdraw(ledger: Ledger, run_id: str) -> None:
    with ledger.write(durable=True) as tx:
        withdraw_in(tx, run_id, "It was taken out of the merge queue.", final=True)


def ready_to_merge(ledger: Ledger, project: Project | None) -> tuple[list[Run], dict[Run, str]]:
    """The runs that Merge all queues, oldest first, and why it skips the others."""
    with ledger.read() as db:
        where = runs.c.project_id == project.id if project else runs.c.origin == "forkyard"
        own = where, runs.c.goal_id.is_(None), ~runs.c.archived
        found = runs_where(db, runs.c.status.in_(MERGEABLE), *own)
        goals = [
            progress_of(db, goal) for goal in agreed_goals(db, project.id if project else None)
        ]
    ready: list[Run] = []
    skipped = {
        each.whole: "It is a goal. Read its final diff, and merge it by itself."
        for each in goals
        if each.status == GoalStatus.APPROVED and each.whole and not each.whole.merge_state
    }
    for run in sorted(found, key=lambda run: run.position):
        before = next((each for each in skipped if each.id == run.after_run), None)
        why = f"It builds on “{before.title}”, which is skipped." if before else None
        why = why or why_not_automatic(ledger, run) or _was_undone(ledger, run)
        if why := why or _undecided_race(ledger, run):
            skipped[run] = why
        elif not run.merge_state:
            ready.append(run)
    return ready, skipped


def _was_undone(ledger: Ledger, run: Run) -> str | None:
    with ledger.read() as db:
        was_unmerged = history_of(db, run.id).merge.was_undone
    return f"You took its merge out of {run.target}." if was_unmerged else None


def _undecided_race(ledger: Ledger, run: Run) -> str | None:
    with ledger.read() as db:
        rivals = [each for each in runs_of_race(db, run.race) if each != run] if run.race else []
    if any(each.status == RunStatus.MERGED for each in rivals):
        return "Another entry of its race is merged."
    in_play = (*ACTIVE, *MERGEABLE, RunStatus.ESCALATED)
    if any(each.status in in_play and not each.archived for each in rivals):
        return "Its race is undecided. Merge the entry that you prefer."
    return None
