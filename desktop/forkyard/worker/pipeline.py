"""A run from its claim to its outcome. Every step can be entered again after a crash."""

from contextlib import AsyncExitStack

from forkyard.forks.access import fork_lock
from forkyard.hosts.kept import KeptError
from forkyard.runs.commit import commit_run
from forkyard.runs.events import AttemptRefused, SandboxKept
from forkyard.runs.run_seats import author_seat
from forkyard.runs.status import (
    ME,
    NOTHING_CHANGED,
    RESUMABLE,
    EndedError,
    Outcome,
    Reason,
    RunStatus,
    rejected,
)
from forkyard.runs.way_out import reason_to_give_up
from forkyard.seats.prompts import send
from forkyard.seats.turns.turn import TurnResult
from forkyard.system.threads import blocking
from forkyard.worker.context import RunContext
from forkyard.worker.steps.author import Author
from forkyard.worker.steps.checks import pass_checks, settle_checks
from forkyard.worker.steps.evidence import gather_evidence
from forkyard.worker.steps.fork import find_or_create_fork, reattach
from forkyard.worker.steps.freeze import freeze_change, note_users_edits, require_allowed
from forkyard.worker.steps.jobs import (
    admit_others_commits,
    change_files,
    finish_update,
    rerun_check,
)
from forkyard.worker.steps.last_word import discard_again, put_edits_back, set_edits_aside
from forkyard.worker.steps.review import win_approval
from forkyard.worker.steps.rewind import finish_rewind, outcome_of_return
from forkyard.worker.steps.setup import set_up_after_update, set_up_for_author


async def drive(context: RunContext) -> Outcome:
    try:
        return await _drive(context)
    except KeptError as error:  # With no feedback: the author is not blamed.
        await blocking(context.record, SandboxKept(kept=error.kept))
        return Outcome(RunStatus.FAILED, Reason.SANDBOX_KEPT, str(error))


async def _drive(context: RunContext) -> Outcome:
    await blocking(find_or_create_fork, context)
    async with AsyncExitStack() as stack:
        stack.enter_context(fork_lock(context.fork))
        await blocking(reattach, context)
        await set_up_for_author(context)
        await blocking(settle_checks, context)
        await blocking(finish_rewind, context)
        await blocking(finish_update, context)
        await blocking(set_edits_aside, context)
        try:
            outcome = await _work(context, Author(context, stack))
        except EndedError as ended:
            outcome = ended.outcome
        if outcome.status not in (*RESUMABLE, RunStatus.WAITING):
            await blocking(put_edits_back, context)
        return outcome


async def _work(context: RunContext, author: Author) -> Outcome:
    if outcome := await blocking(outcome_of_return, context):
        return outcome
    await blocking(note_users_edits, context)
    job = context.history.job
    if job and job.kind == "rerun":
        await rerun_check(context, job.argument)
        await gather_evidence(context, may_send_back=False)
        return await _review_and_commit(context)
    await admit_others_commits(context)
    await blocking(change_files, context)
    if context.history.set_up.is_before_update:
        await set_up_after_update(context)
    # The user's own edits, or a tree that they went back to, are not for the author to fix.
    may_repair = context.run.author != ME and (not job or job.kind == "update")
    may_repair = may_repair and not (job and job.incoming and not job.incoming.may_repair)
    return await _attempts(context, author, context.plan.attempts if may_repair else 1)


async def _attempts(context: RunContext, author: Author, allowed: int) -> Outcome:
    while True:
        is_last = context.history.repairs + 1 >= allowed
        try:
            return await _attempt(context, author, is_last)
        except EndedError as ended:
            if not ended.outcome.feedback or is_last:
                raise
            await blocking(_send_back, context, ended.outcome)


async def _attempt(context: RunContext, author: Author, is_last: bool) -> Outcome:
    turn = await author.take_turn()
    if not turn:
        await blocking(discard_again, context)
        await blocking(freeze_change, context, "edits")
    if outcome := _without_a_gate(context, turn):
        return outcome
    await blocking(require_allowed, context)
    if not _is_approved_but_not_committed(context):
        await pass_checks(context)
        await gather_evidence(context, may_send_back=not is_last)
    return await _review_and_commit(context)


async def _review_and_commit(context: RunContext) -> Outcome:
    if not _is_approved_but_not_committed(context):
        await win_approval(context)
    await blocking(_commit, context)
    return Outcome(RunStatus.APPROVED)


def _is_approved_but_not_committed(context: RunContext) -> bool:
    """This happens when signing fails. A resume then only commits."""
    history, run = context.history, context.run
    if not (history.reviews and history.last_outcome and run.step == "review"):
        return False
    review, is_resumed = history.reviews[-1], history.last_outcome.status == RunStatus.UNFINISHED
    is_of_this_gate = review.tree == run.tree and review.attempt == run.attempt
    return is_resumed and is_of_this_gate and review.decision == "approve"


def _without_a_gate(context: RunContext, turn: TurnResult | None) -> Outcome | None:
    if turn and (reason := reason_to_give_up(turn.answer)):
        return Outcome(RunStatus.ESCALATED, Reason.CANNOT_BE_DONE, reason)
    if context.run.planning:
        return Outcome(RunStatus.ANSWERED, detail="Read the plan, then agree to it or reply.")
    if not context.run.files:
        if turn and turn.edit_denied:
            raise rejected(Reason.NO_CHANGE, "Nothing changed, and an edit was denied.")
        if not (turn and turn.answer.strip()) or context.history.repairs:
            raise rejected(Reason.NO_CHANGE, NOTHING_CHANGED)
        return Outcome(RunStatus.ANSWERED)
    last = context.history.commits[-1] if context.history.commits else None
    if last and last.tree == context.run.tree and not context.history.update.is_uncommitted:
        return Outcome(RunStatus.APPROVED if last.approved else RunStatus.ACCEPTED)
    return None


def _commit(context: RunContext) -> None:
    assert context.run.tree
    run, by = context.run, context.history.reviews[-1].reviewer
    committed = commit_run(
        context.source, run, context.plan, context.history, context.run.tree, by, approved=True
    )
    context.record(committed, durable=True)


def _send_back(context: RunContext, outcome: Outcome) -> None:
    assert outcome.feedback
    refused = AttemptRefused(
        attempt=context.run.attempt, reason=outcome.reason, detail=outcome.detail
    )
    with context.ledger.write() as tx:
        tx.append(refused, context.id)
        send(tx, author_seat(tx.db, context.run), outcome.feedback, origin="gate")
    context.reload()
