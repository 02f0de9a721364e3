"""The queue's entries: reading them, and putting runs in and out within a transaction."""

from dataclasses import dataclass, replace

from sqlalchemy import Connection, select

from forkyard.ledger.envelope import FORKYARD, USER
from forkyard.ledger.store import Transaction
from forkyard.runs.events.merges import MergeLeft, MergeQueued
from forkyard.runs.history import history_of, notes_of
from forkyard.runs.plan import plan_of
from forkyard.runs.records import Run, get_run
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


def queue_if_asked(tx: Transaction, run_id: str) -> None:
    """Queue a run that has just ended, if it is a goal's task or a merge was asked for."""
    run = get_run(tx.db, run_id)
    if run.status not in MERGEABLE or run.merge_state:
        return
    history = history_of(tx.db, run_id)
    planned, asked = plan_of(tx.db, run_id).merge, history.merge.asked
    is_task, is_approved = planned and bool(run.goal_id), run.status == RunStatus.APPROVED
    if history.merge.is_withdrawn or not (is_task or ((planned or asked) and is_approved)):
        return
    options = MergeOptions(run.target, fix=is_task, automatic=is_approved)
    try:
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
    may_come = final and run.is_open
    is_coming = may_come and (plan_of(tx.db, run.id).merge or history_of(tx.db, run.id).merge.asked)
    if run.merge_state or is_coming:
        tx.append(MergeLeft(why="withdrawn", detail=detail, is_final=final), run.id, actor=USER)
