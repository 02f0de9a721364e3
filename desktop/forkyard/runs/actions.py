"""What the user can ask of a run. Each request is an event, and a worker acts on it."""

import posixpath
import re
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from forkyard.backends.registry import backend_named
from forkyard.ledger.envelope import USER
from forkyard.ledger.store import Ledger, Transaction
from forkyard.presence import pausing
from forkyard.presence.queries import present_agents
from forkyard.presence.tick import settle
from forkyard.projects.settings import project_settings, trusted_settings
from forkyard.runs import prompts, rules
from forkyard.runs.events import (
    CancelAsked,
    ModelChanged,
    PlanAgreed,
    RunArchived,
    RunEnded,
    RunQueued,
    RunRenamed,
    RunSeen,
    UserDiscarded,
)
from forkyard.runs.history import history_of
from forkyard.runs.plan import Plan, RunJob, plan_of
from forkyard.runs.queue.cancellation import cancel_marker, drop_pending_machine
from forkyard.runs.queue.merge_entries import withdraw_in
from forkyard.runs.queue.places import check_room, move_in_queue
from forkyard.runs.records import Run, get_run, run_project, runs_with_status
from forkyard.runs.run_seats import author_seat
from forkyard.runs.start.attachments import check_attachments, keep_attachments
from forkyard.runs.start.creation import fork_conversation, start_race, start_run
from forkyard.runs.start.request import check_prompt, corrected
from forkyard.runs.status import ME, MergeState, Reason, RunStatus
from forkyard.seats import models
from forkyard.seats.handoffs.request import request_handoff
from forkyard.seats.prompts import discard_pending, send
from forkyard.settings.schema import Settings
from forkyard.system import locks
from forkyard.system.errors import BadInputError, ForkyardError, Remedy
from forkyard.system.text import first_line, printable
from forkyard.usage.amounts import Cost
from forkyard.usage.totals import run_cost

__all__ = ["fork_conversation", "start_race", "start_run"]
_STOP_SECONDS = 60


def reply(
    ledger: Ledger,
    run_id: str,
    text: str,
    attachments: Sequence[Path] = (),
    model: str | None = None,
    effort: str | None = None,
) -> Run:
    check_prompt(text, "reply")
    run = _read(ledger, run_id)
    kept = attach_to_reply(ledger, run.id, attachments)
    with _request(ledger, run.id) as (tx, _):
        send_reply(tx, run.id, text, kept, model=model, effort=effort)
    return run


def attach_to_reply(ledger: Ledger, run_id: str, attachments: Sequence[Path]) -> Sequence[Path]:
    """Returns where their copies are."""
    run = _read(ledger, run_id)
    if attachments and run.author != ME:
        check_attachments(backend_named(run.author, _settings(ledger, run)), attachments)
    return keep_attachments(run.id, attachments)


def send_reply(
    tx: Transaction,
    run_id: str,
    text: str,
    attachments: Sequence[Path] = (),
    *,
    has_comments: bool = False,
    model: str | None = None,
    effort: str | None = None,
) -> None:
    run = get_run(tx.db, run_id)
    require(rules.reply, run)
    seat = author_seat(tx.db, run)
    choose_model(tx, run, model, effort)
    withdraw_in(tx, run.id, "You replied to it, so it left the merge queue.")
    if not run.is_active and history_of(tx.db, run.id).edits.since_turn:
        send(tx, seat, prompts.FILES_CHANGED, origin="gate")
    edits = history_of(tx.db, run.id).edits
    for what, each in edits.discards.items():
        # A comment names its file whatever it is about, so it brings back no discarded lines.
        if each.path and _names(text, each.path) and not (has_comments and each.is_part):
            # The reply may well say to leave the file alone, so the author is still told.
            later_word = UserDiscarded(what=what, undone=what not in edits.untold)
            tx.append(later_word, run.id, actor=USER)
    send(tx, seat, text, origin="user", attachments=attachments)
    if not run.is_active:
        requeue(tx, run, RunQueued())


def choose_model(tx: Transaction, run: Run, model: str | None, effort: str | None) -> None:
    """For the author's next turn, and those after it."""
    chosen = models.choose(tx, author_seat(tx.db, run), model, effort)
    if model is not None and chosen != run.model:
        tx.append(ModelChanged(model=chosen), run.id, actor=USER)


def _names(text: str, path: str) -> bool:
    """By its name or its path, and not by that of a namesake in another folder."""
    name = re.escape(posixpath.basename(path))
    found = re.findall(rf"(?<![\w./-])[\w./-]*(?<![\w.-]){name}(?![\w-]|\.\w)", text)
    named = ("/" + posixpath.normpath(each).lstrip("/") for each in found)
    return any(f"/{path}".endswith(each) for each in named)


def resume(ledger: Ledger, run_id: str, budget_usd: float | None = None) -> Run:
    run = _read(ledger, run_id)
    if run.reason == Reason.OVER_BUDGET and not run.goal_id:
        budget_usd = _raised_budget(ledger, run, budget_usd)
    may_be_fixed = run.reason in (Reason.SETUP_FAILED, Reason.SANDBOX_KEPT, Reason.CHECKS_FAILED)
    plan = _corrected_plan(ledger, run) if may_be_fixed else None
    if run.reason == Reason.CHECKS_FAILED:
        return _queue_job(ledger, run.id, RunJob(kind="gate"), plan)
    with _request(ledger, run.id) as (tx, run):
        require(rules.resume, run)
        if run.status != RunStatus.QUEUED:
            job = history_of(tx.db, run.id).job
            requeue(tx, run, RunQueued(job=job, budget_usd=budget_usd, plan=plan))
    return run


def agree_to_plan(
    ledger: Ledger, run_id: str, note: str = "", model: str | None = None, effort: str | None = None
) -> Run:
    with _request(ledger, run_id) as (tx, run):
        require(rules.agree, run)
        tx.append(PlanAgreed(), run.id, actor=USER)
        send_reply(
            tx, run.id, f"{prompts.PLAN_AGREED}\n\n{note}".strip(), model=model, effort=effort
        )
    return run


def cancel(ledger: Ledger, run_id: str) -> Run:
    """Ask for the run to stop. Its worker, if it has one, records the outcome."""
    rules.require(rules.cancel, run := _read(ledger, run_id))
    cancel_all(ledger, [run])
    return run


def cancel_all(
    ledger: Ledger, runs: Sequence[Run], also: Callable[[Transaction], Iterable[Run]] = lambda _: ()
) -> dict[Run, str]:
    """In one transaction with `also`, which may add runs. Returns why some were not cancelled."""
    for run in runs:
        if run.is_active:
            cancel_marker(run.id).touch()
    refused, stopped = {}, []
    with ledger.write(durable=True) as tx:
        for run in {run.id: run for run in (*runs, *also(tx))}.values():
            now = get_run(tx.db, run.id)
            if why := rules.cancel(run, rules.Situation()):
                refused[run] = why
            elif now.is_active:
                tx.append(CancelAsked(), run.id, actor=USER)
            if now.status == RunStatus.RUNNING and not why:
                cancel_marker(run.id).touch()
            elif not why:
                stopped.append(now)
                if now.is_active:
                    tx.append(RunEnded(status=RunStatus.CANCELLED), run.id, actor=USER)
                cancel_marker(run.id).unlink(missing_ok=True)
    for run in stopped:
        if run.reason == Reason.HOST_BUSY:
            drop_pending_machine(run)
    return refused


def stop_worker(ledger: Ledger, run: Run) -> None:
    """Cancel the run if it is active, and wait for its end."""
    if run.is_active:
        cancel(ledger, run.id)
    deadline = time.monotonic() + _STOP_SECONDS
    while run.is_active:
        if time.monotonic() > deadline:
            raise ForkyardError("The author has not stopped yet. Try again.")
        time.sleep(0.1)
        with ledger.read() as db:
            run = get_run(db, run.id)


def hand_off(ledger: Ledger, run_id: str, to_backend: str | None = None) -> None:
    """Give the author's seat to a fresh session. A switch ends the wait for a rate limit."""
    with ledger.read() as db:
        run = get_run(db, run_id)
        require(rules.hand_off, run)
        seat = author_seat(db, run)
    request_handoff(ledger, seat, to_backend=to_backend)
    with _request(ledger, run.id) as (tx, run):
        if to_backend and run.status == RunStatus.WAITING:
            requeue(tx, run, RunQueued(author=to_backend))


def include_edits(ledger: Ledger, run_id: str) -> Run:
    """Freeze the fork again, with what the user changed there, and rerun the gate."""
    return _queue_job(ledger, run_id, RunJob(kind="gate"))


def check_and_merge(ledger: Ledger, run_id: str, message: str | None = None) -> Run:
    """Rerun the gate on the fork's files as they are, and merge if it passes."""
    with _request(ledger, run_id) as (tx, run):
        require(rules.regate, run)
        if run.author != ME:
            discard_pending(tx, author_seat(tx.db, run))
        requeue(tx, run, RunQueued(job=RunJob(kind="gate"), then_merge=True, message=message))
    return run


def rename(ledger: Ledger, run_id: str, title: str) -> None:
    if not (title := first_line(printable(title), 200)):
        raise BadInputError("A run needs a title that is not blank.")
    ledger.append(RunRenamed(title=title), _read(ledger, run_id).id, actor=USER)


def mark_read(ledger: Ledger, run_id: str) -> None:
    if (run := _read(ledger, run_id)).is_unread:
        ledger.append(RunSeen(), run.id, actor=USER)


def update_from_target(ledger: Ledger, run_id: str, target: str | None = None) -> Run:
    run = _read(ledger, run_id)
    if not (target := target or run.target):
        raise BadInputError("The run did not start from a branch. Name the target.")
    with ledger.read() as db:
        project = run_project(db, run)
    if not project.git().commit_of(f"refs/heads/{target}"):
        raise BadInputError(f'There is no branch "{target}".')
    return _queue_job(ledger, run.id, RunJob(kind="update", argument=target))


def revert_to(ledger: Ledger, run_id: str, tree: str) -> Run:
    with ledger.read() as db:
        run = get_run(db, run_id)
        history = history_of(db, run.id)
    same = [each for each in history.checkpoints if each.frozen.tree == tree]
    if run.base_commit not in [each.frozen.base_commit for each in same]:
        raise ForkyardError("Only a checkpoint since the last update from the target can be used.")
    if same[-1].seq < history.pull.took_seq:
        raise ForkyardError("That would undo commits that others pushed to its pull request.")
    return _queue_job(ledger, run.id, RunJob(kind="revert", argument=tree))


def rerun_check(ledger: Ledger, run_id: str, name: str) -> Run:
    with ledger.read() as db:
        run = get_run(db, run_id)
        ran, plan = history_of(db, run.id).latest_checks(run.tree), plan_of(db, run.id)
    if run.reason == Reason.CHECKS_FAILED and _corrected_plan(ledger, run) != plan:
        return resume(ledger, run.id)
    if name not in [check.name for check in ran]:
        raise BadInputError(f'The check "{name}" has not run on the latest change.')
    return _queue_job(ledger, run.id, RunJob(kind="rerun", argument=name))


def archive(ledger: Ledger, run_id: str, archived: bool = True) -> None:
    with ledger.write() as tx:
        run = get_run(tx.db, run_id)
        if archived:
            rules.require(rules.archive, run)
            withdraw_in(tx, run.id, "You archived it.")
        tx.append(RunArchived(archived=archived), run.id, actor=USER)


def pause(ledger: Ledger, run_id: str) -> None:
    with ledger.write(durable=True) as tx:
        pause_in(tx, [run_id])


def unpause(ledger: Ledger, run_id: str) -> None:
    with ledger.write(durable=True) as tx:
        unpause_in(tx, [run_id])


def pause_in(tx: Transaction, run_ids: Collection[str]) -> None:
    for agent in _agents_of(tx, run_ids):
        pausing.pause_in(tx, agent)


def unpause_in(tx: Transaction, run_ids: Collection[str]) -> None:
    for agent in _agents_of(tx, run_ids):
        pausing.unpause_in(tx, agent)


def move(ledger: Ledger, run_id: str, *, by: int | None) -> None:
    """Move a run some places in the queue, or with None to its front."""
    with ledger.read() as db:
        queue = [run.id for run in runs_with_status(db, [RunStatus.QUEUED])]
    if run_id in queue:
        place = 0 if by is None else max(queue.index(run_id) + by, 0)
        queue.remove(run_id)
        move_in_queue(ledger, run_id, queue[place] if place < len(queue) else None)


def _agents_of(tx: Transaction, run_ids: Collection[str]) -> list[str]:
    settle(tx)
    return [agent.name for agent in present_agents(tx.db) if agent.run_id in run_ids]


@contextmanager
def _request(ledger: Ledger, run_id: str) -> Iterator[tuple[Transaction, Run]]:
    with ledger.write(durable=True) as tx:
        yield tx, get_run(tx.db, run_id)


def _queue_job(ledger: Ledger, run_id: str, job: RunJob, plan: Plan | None = None) -> Run:
    with _request(ledger, run_id) as (tx, run):
        require(rules.regate, run)
        if job.kind != "rerun" and run.author != ME:
            # The user wants the files as they are, not the rest of a turn that was stopped.
            discard_pending(tx, author_seat(tx.db, run))
        requeue(tx, run, RunQueued(job=job, plan=plan))
    return run


def requeue(tx: Transaction, run: Run, queued: RunQueued) -> None:
    check_room(tx.db)
    if run.merge_state != MergeState.FIXING or not run.is_active:
        withdraw_in(tx, run.id, "The run went on, so it left the merge queue.")
    cancel_marker(run.id).unlink(missing_ok=True)
    tx.append(queued, run.id, actor=USER)


def require(rule: rules.Rule, run: Run) -> None:
    rules.require(rule, run)
    if locks.is_held(decision_lock(run.id)):
        raise ForkyardError("The run is being accepted or pushed just now. Try again after that.")


def decision_lock(run_id: str) -> str:
    """The name of the lock that accepting and pushing hold, so that nothing requeues the run."""
    return f"decide-{run_id}"


def cost_so_far(ledger: Ledger, run: Run) -> Cost:
    return _cost(ledger, run, _settings(ledger, run))


def _cost(ledger: Ledger, run: Run, settings: Settings) -> Cost:
    with ledger.read() as db:
        return run_cost(db, run.id, settings)


def _raised_budget(ledger: Ledger, run: Run, asked: float | None) -> float:
    settings = _settings(ledger, run)
    cost = _cost(ledger, run, settings)
    budget = asked or settings.budget_usd or 0
    if budget <= (cost.usd or 0):
        raise ForkyardError(f"The run has cost {cost.label()}.", remedies=[Remedy.RAISE_BUDGET])
    return budget


def _corrected_plan(ledger: Ledger, run: Run) -> Plan:
    """Trust is needed only where the settings have changed the plan."""
    with ledger.read() as db:
        plan, project = plan_of(db, run.id), run_project(db, run)
    if corrected(plan, project_settings(project)) == plan:
        return plan
    return corrected(plan, trusted_settings(ledger, project))


def _read(ledger: Ledger, run_id: str) -> Run:
    with ledger.read() as db:
        return get_run(db, run_id)


def _settings(ledger: Ledger, run: Run) -> Settings:
    with ledger.read() as db:
        project = run_project(db, run)
    return project_settings(project)
