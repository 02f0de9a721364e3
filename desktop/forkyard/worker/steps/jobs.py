"""What the user asked for besides a turn: update, revert, or a check's rerun."""

from forkyard.forks.freeze.freeze import reset_files
from forkyard.forks.merge.updating import plan_intake, plan_update, tree_to_finish, write_update
from forkyard.runs import prompts
from forkyard.runs.changes import starts_from_users_files
from forkyard.runs.checks.consent import ChecksDeniedError, require_consent_to_commits
from forkyard.runs.events import JobDone, RunRebased, UpdateBegan
from forkyard.runs.plan import Incoming
from forkyard.runs.records import get_run
from forkyard.runs.run_seats import author_seat
from forkyard.runs.status import ME, EndedError, Outcome, Reason, RunStatus, failed, rejected
from forkyard.seats.prompts import send
from forkyard.system.text import listing
from forkyard.system.threads import blocking
from forkyard.worker.context import RunContext
from forkyard.worker.steps.base import check_base
from forkyard.worker.steps.checks import require_passed, run_checks
from forkyard.worker.steps.last_word import lift_discards
from forkyard.worker.steps.review import require_unchanged


def finish_update(context: RunContext) -> None:
    """Complete an interrupted update, or the target's files would count as the run's change."""
    began, job = context.history.update.unfinished, context.history.job
    if not began or (job and job.kind == "revert"):
        return
    if tree := tree_to_finish(context.ledger, context.fork, began.before, began.after):
        _write_update(context, began, tree)


async def admit_others_commits(context: RunContext) -> None:
    """Ask before they reach a fork that has no sandbox, since any later step may run them."""
    job, opened = context.history.job, context.history.pull.opened
    if not (job and job.incoming and opened) or context.host.is_contained:
        return
    if (head := job.incoming.head) not in (job.incoming.known, opened.admitted_head):
        try:
            await require_consent_to_commits(context.ledger, context.run, head, opened.url)
        except ChecksDeniedError as denied:
            raise failed(Reason.CHECKS_DENIED, str(denied)) from None


def change_files(context: RunContext) -> None:
    """Do a job that only prepares the fork for the gate."""
    if not (job := context.history.job):
        return
    if job.kind == "update":
        _update(context, job.argument, job.incoming)
        return
    if job.kind == "revert":
        reset_files(context.ledger, context.fork, job.argument)
        lift_discards(context)
    context.record(JobDone())


async def rerun_check(context: RunContext, name: str) -> None:
    """Returns if the run was refused for its checks and they all pass now: the review is next."""
    [check] = [check for check in context.plan.checks if check.name == name]
    before = context.history.last_outcome
    assert before
    await blocking(context.record, JobDone())
    await blocking(require_unchanged, context, "since the freeze")
    if altered := await run_checks(context, [check]):
        raise rejected(
            Reason.TREE_CHANGED, f"The check changed files on its rerun: {listing(altered)}."
        )
    if not context.history.checks[-1].passed:
        await check_base(context, [check], afresh=True)
    if (before.status, before.reason) != (RunStatus.REJECTED, Reason.CHECKS_FAILED):
        raise EndedError(Outcome(before.status, before.reason, before.detail))
    await require_passed(context)


def _update(context: RunContext, target: str, incoming: Incoming | None) -> None:
    on_users_files = starts_from_users_files(context.run, context.history, context.fork)
    if incoming:
        commits = (context.base, incoming.known, incoming.head, incoming.tip)
        update = plan_intake(context.ledger, context.fork, *commits, incoming.with_target)
    else:
        below = f"{context.base}^" if on_users_files else _start_of_predecessors(context, target)
        update = plan_update(context.ledger, context.fork, context.base, target, below)
    began = UpdateBegan(
        target=target,
        before=update.before,
        after=update.after,
        base_commit=update.base_commit,
        conflicts=tuple(update.conflicts),
        on_users_files=on_users_files and update.carried,
        took=incoming.head if incoming else None,
    )
    context.record(began, durable=True)
    _write_update(context, began, update.after)


def _write_update(context: RunContext, began: UpdateBegan, tree: str) -> None:
    write_update(context.ledger, context.fork, context.base, began.target, began.base_commit, tree)
    rebased = RunRebased(
        base_commit=began.base_commit,
        conflicts=began.conflicts,
        on_users_files=began.on_users_files,
        took=began.took,
    )
    job = context.history.job
    another_update_waits = job and job.kind == "update" and job.argument != began.target
    with context.ledger.write(durable=True) as tx:
        tx.append(rebased, context.id)
        if not another_update_waits:
            tx.append(JobDone(), context.id)
        if began.conflicts and context.run.author != ME:
            text = prompts.about_conflicts(began.target, began.conflicts)
            send(tx, author_seat(tx.db, context.run), text, origin="gate")
    context.reload()
    if began.took:  # Or a file that the user discarded would lose what others pushed to it.
        lift_discards(context, after_intake=True)


def _start_of_predecessors(context: RunContext, target: str) -> str | None:
    """Where the unmerged runs below this one leave the target, if there are any."""
    with context.ledger.read() as db:
        before = get_run(db, context.run.after_run) if context.run.after_run else None
    if not before or before.status == RunStatus.MERGED:
        return None
    return context.source.maybe("merge-base", context.base, f"refs/heads/{target}")
