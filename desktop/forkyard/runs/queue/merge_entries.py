"""The queue's entries: reading them, and putting runs in and out within a transaction."""

from dataclasses import dataclass, replace

from sqlalchemy import Connection, select

from forkyard.ledger.envelope import FORKYARD, USER
from forkyard.ledger.store import Transaction
from forkyard.projects.settings import project_settings
from forkyard.runs.events.merges import MergeLeft, MergeQueued
from forkyard.runs.events.pull_requests import PullAsked
from forkyard.runs.history import history_of, notes_of
from forkyard.runs.plan import PullOptions, plan_of
from forkyard.runs.records import Run, get_run, run_project
from forkyard.runs.status import MERGEABLE, MergeState, RunStatus
from forkyard.runs.tables import merge_queue
from forkyard.system.errors import BadInputError, ForkyardError, Remedy


@dataclass(frozen=True)
class QueueEntry:
    run_id: str
    state: MergeState
    step: str
    fixes: int
    request: MergeQueued


@dataclass(frozen=True)
class MergeOptions:
    target: str | None = None
    message: str | None = None
    ignore_edits: bool = False
    fix: bool = False
    automatic: bool = False


def queue_entries(db: Connection, project_id: str | None = None) -> list[QueueEntry]:
    query = select(merge_queue).order_by(merge_queue.c.position)
    if project_id:
        query = query.where(merge_queue.c.project_id == project_id)
    return [
        QueueEntry(
            row.run_id,
            MergeState(row.state),
            row.step,
            row.fixes,
            MergeQueued.model_validate_json(row.request),
        )
        for row in db.execute(query)
    ]


def unmerged_predecessors(db: Connection, run: Run) -> list[Run]:
    """The runs that must be merged before this one, the earliest first."""
    chain: list[Run] = []
    while run.after_run and (before := get_run(db, run.after_run)).status != RunStatus.MERGED:
        if before.status not in MERGEABLE and not before.merge_state:
            raise ForkyardError(
                f"Nothing was merged: “{run.title}” builds on “{before.title}”, which is "
                f"{before.status}. That one must be approved or accepted first."
            )
        chain.insert(0, run := before)
    return chain


def queue_in(tx: Transaction, run: Run, options: MergeOptions) -> None:
    if not (target := options.target or run.target):
        raise BadInputError(
            "The run did not start from a local branch.", remedies=[Remedy.NAME_TARGET]
        )
    assert run.project_id and run.base_commit and run.tree
    queued = MergeQueued(
        project_id=run.project_id,
        target=target,
        base_commit=run.base_commit,
        tree=run.tree,
        message=options.message,
        fix=options.fix,
        automatic=options.automatic,
        accepted=run.status == RunStatus.ACCEPTED,
        risks=tuple(note.text for note in notes_of(tx.db, run) if note.risk),
    )
    tx.append(queued, run.id, actor=FORKYARD if options.automatic else USER)
    tx.asked.add(run.id)


def goes_by_pull_request(db: Connection, run: Run) -> bool:
    """By the project's `merge.via`. A goal's task is merged into the goal's own branch."""
    is_task = run.goal_id and not plan_of(db, run.id).series
    return not is_task and project_settings(run_project(db, run)).merge.via == "pull-request"


def queue_if_asked(tx: Transaction, run_id: str) -> None:
    """Send on a run that has just ended, if it is a goal's task or that was asked for."""
    run = get_run(tx.db, run_id)
    if run.status not in MERGEABLE or run.merge_state:
        return
    history = history_of(tx.db, run_id)
    plan, asked = plan_of(tx.db, run_id), history.merge.asked
    is_task, is_approved = plan.merge and bool(run.goal_id), run.status == RunStatus.APPROVED
    is_wanted = is_task or ((plan.merge or plan.pull_request or asked) and is_approved)
    if history.merge.is_withdrawn or run.pull_state or not is_wanted:
        return
    options = MergeOptions(run.target, fix=is_task, automatic=is_approved)
    try:
        if not is_task and (plan.pull_request or goes_by_pull_request(tx.db, run)):
            tx.append(PullAsked(options=plan.pull_request or PullOptions()), run.id)
            tx.asked.add(run.id)
            return
        before = [each for each in unmerged_predecessors(tx.db, run) if not each.merge_state]
        for each in (each for each in before if history_of(tx.db, each.id).merge.is_withdrawn):
            raise ForkyardError(f"It builds on “{each.title}”, which you kept from merging.")
        for each in before:
            queue_in(tx, each, options)
        queue_in(tx, run, replace(options, message=asked.message if asked else None))
    except ForkyardError as error:
        tx.append(MergeLeft(why="other", detail=str(error)), run.id)


def withdraw_in(tx: Transaction, run_id: str, detail: str, *, final: bool = False) -> None:
    """With `final`, a run that would queue itself later no longer does."""
    run = get_run(tx.db, run_id)
    if run.merge_state == MergeState.LANDING:
        raise ForkyardError("The run is being merged just now.")
    plan = plan_of(tx.db, run.id) if final and run.is_open and not run.pull_state else None
    is_coming = plan and (plan.merge or plan.pull_request or history_of(tx.db, run.id).merge.asked)
    if run.merge_state or is_coming:
        tx.append(MergeLeft(why="withdrawn", detail=detail, is_final=final), run.id, actor=USER)
