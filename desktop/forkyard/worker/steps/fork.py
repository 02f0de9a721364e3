"""Gives the run its fork."""

from dataclasses import replace

from forkyard.forks.access import ForkMissingError, ensure_present
from forkyard.forks.create.creation import create_fork
from forkyard.forks.create.spares import take_spare, want_spares
from forkyard.forks.events import ForkUpdated, SecretsWithheld, SpareTaken
from forkyard.forks.merge.updating import catch_up
from forkyard.forks.records import Fork, get_fork, list_forks
from forkyard.runs.events import RunForked, RunWarned, StepStarted
from forkyard.runs.prompts import about_lost_host
from forkyard.runs.records import get_run
from forkyard.runs.run_seats import author_seat
from forkyard.runs.status import ME, EndedError, Outcome, Reason, RunStatus
from forkyard.seats.prompts import read_prompts, send
from forkyard.seats.tables import PromptState
from forkyard.system.environment import describe_changes
from forkyard.system.text import iso_time
from forkyard.worker.context import RunContext


def find_or_create_fork(context: RunContext) -> None:
    if context.run.fork_id:
        return
    context.record(StepStarted(step="fork"))
    with context.ledger.read() as db:
        before = get_run(db, context.run.after_run) if context.run.after_run else None
        # A worker that was killed may have made the fork without recording it here.
        made = list_forks(db, run_id=context.id, statuses=["active"])
        given = get_fork(db, context.plan.fork_id) if context.plan.fork_id else None
    made = [catch_up(context.ledger, given)] if given else made
    context.fork = fork = (
        made[0] if made else _create(context, before.commit if before else context.plan.ref)
    )
    if (series := context.plan.series) and fork.base_commit != series.base:
        # Its files are the goal's tip, and its change is all since the goal began.
        context.ledger.append(ForkUpdated(base_commit=series.base), fork.id)
        context.fork = fork = replace(fork, base_commit=series.base)
    if (theirs := context.history.pull.theirs) and not theirs.is_trusted:
        context.ledger.append(SecretsWithheld(), fork.id)
    target = context.plan.target or (before.target if before else fork.source_branch)
    target = context.plan.target if series else target
    forked = RunForked(fork_id=fork.id, base_commit=fork.base_commit, target=target)
    notes = [*fork.warnings, describe_changes(fork.source) if fork.is_on_disk else None]
    context.record(forked, *(RunWarned(text=note) for note in notes if note))
    if context.plan.fork.spares:
        want_spares(context.project)


def reattach(context: RunContext) -> None:
    """End what an earlier worker left running, and bring back a fork that was removed."""
    try:
        context.fork = ensure_present(context.ledger, context.fork, lambda: _note_loss(context))
    except ForkMissingError as error:
        raise EndedError(Outcome(RunStatus.UNFINISHED, Reason.FORK_MISSING, str(error))) from None


def _note_loss(context: RunContext) -> None:
    """The agent's memory went back with its files, so it hears again what it was asked."""
    fork = context.fork
    when = iso_time(fork.saved_at or fork.created_at)
    text = (
        f"Its machine was lost. It went on from what was saved at {when}; later work may be lost."
    )
    with context.ledger.write(durable=True) as tx:
        tx.append(RunWarned(text=text), context.id)
        seat = author_seat(tx.db, context.run)
        if read := read_prompts(tx.db, seat, [PromptState.DELIVERED]):
            send(tx, seat, about_lost_host(when, [each.text for each in read]), origin="gate")
    context.reload()


def _create(context: RunContext, ref: str | None) -> Fork:
    with context.ledger.read() as db:
        owner = None if context.run.author == ME else author_seat(db, context.run)
    plan, sandboxed = context.plan, context.plan.permissions == "sandbox"
    if plan.fork.spares and not (plan.include_dirty or plan.adoption):
        taker = SpareTaken(
            name=context.run.name, owner=owner, run_id=context.id, source_branch=None
        )
        if spare := take_spare(context.ledger, context.project, plan.fork, sandboxed, ref, taker):
            return spare
    return create_fork(
        context.ledger,
        context.project,
        context.run.name,
        provider=context.plan.fork.provider,
        ref=ref,
        include_dirty=context.plan.include_dirty,
        owner=owner,
        run_id=context.id,
        host=context.run.host,
        sandboxed=sandboxed,
        on_draft=lambda draft: setattr(context, "draft", draft),
    )
