"""A round: something from a pull request goes to the author, through the gate, and back."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from forkyard.following import wording
from forkyard.following.rules import CONFLICT, Item
from forkyard.forges.errors import NotFoundError, RefusedError
from forkyard.forges.finding import remote_forge
from forkyard.forges.interface import Check, Forge
from forkyard.goals.records import get_goal, goal_budget_stop
from forkyard.ledger.envelope import FORKYARD
from forkyard.ledger.store import Ledger, Transaction
from forkyard.projects.registry import Project
from forkyard.projects.settings import project_settings
from forkyard.publish.transplanting import branch_tip
from forkyard.runs import rules
from forkyard.runs.events import RunQueued
from forkyard.runs.events.pull_requests import (
    CiJob,
    PostAsked,
    RemarksDismissed,
    RoundBegan,
    RoundEnded,
)
from forkyard.runs.history import History, history_of
from forkyard.runs.history.pull import Pull
from forkyard.runs.plan import Incoming, RunJob, plan_of
from forkyard.runs.queue.cancellation import cancel_marker
from forkyard.runs.queue.merge_entries import withdraw_in
from forkyard.runs.queue.places import check_room
from forkyard.runs.records import Run, prompt_of, run_project
from forkyard.runs.review.decisions import deciding
from forkyard.runs.run_seats import author_seat
from forkyard.seats.prompts import has_task, send
from forkyard.system.errors import ForkyardError
from forkyard.usage.budgets import budget_stop
from forkyard.usage.tables import reported_usage


class OutdatedError(ForkyardError):
    """The run or its pull request changed while a step was prepared."""


def begin_round(
    ledger: Ledger, run: Run, pull: Pull, items: Sequence[Item], actor: str = FORKYARD
) -> None:
    assert pull.opened
    if any(item.cause == CONFLICT for item in items):
        take_in(ledger, run, pull, items, with_target=True, actor=actor)
        return
    rules.require(rules.reply, run)
    with ledger.read() as db:
        forge = remote_forge(run_project(db, run), pull.opened.home)
    logs = {item.job: job_log(forge, item.job) for item in items if item.job}
    began = _round(pull, items, wording.subject_of(items))
    with _requeueing(ledger, run, pull, began, None, actor) as tx:
        seat, text = author_seat(tx.db, run), wording.request_for(items, logs)
        if not has_task(tx.db, seat):  # A goal's review, whose change other runs wrote.
            text = f"## The goal, which your files carry out\n{prompt_of(tx.db, run.id)}\n\n{text}"
        send(tx, seat, text, origin="gate")


def take_in(
    ledger: Ledger,
    run: Run,
    pull: Pull,
    items: Sequence[Item] = (),
    *,
    with_target: bool = False,
    actor: str = FORKYARD,
) -> None:
    """Bring the branch's new commits into the fork, and with `with_target` the target's too."""
    assert pull.opened and pull.seen and pull.known_head
    with ledger.read() as db:
        git = run_project(db, run).git()
    opened, target = pull.opened, pull.seen.base_branch
    head, tip = branch_tip(git, opened.remote, opened.branch), branch_tip(git, opened.home, target)
    if not (head and tip):
        raise ForkyardError(f"The remote has no branch {target if head else opened.branch}.")
    git.raw("update-ref", f"refs/forkyard/commits/{run.id}/{head}", head)
    incoming = Incoming(
        known=pull.known_head,
        head=head,
        tip=tip,
        with_target=with_target,
        may_repair=with_target or bool(pull.options and pull.options.fix),
    )
    name = f"{opened.home}/{target}" if with_target else f"{opened.remote}/{opened.branch}"
    began = _round(pull, items, f"Merge {target} into {opened.branch}" if with_target else "")
    if head != pull.known_head:
        span = (head, f"^{pull.known_head}", f"^{tip}", "--")
        added = git.text("log", "--no-show-signature", "--format=- %s", "-20", *span)
        summary = f"The change includes commits that others pushed to its branch:\n{added}"
        began = began.model_copy(update={"summary": summary})
    job = RunJob(kind="update", argument=name, incoming=incoming)
    with _requeueing(ledger, run, pull, began, job, actor):
        pass


def end_rounds(ledger: Ledger, run: Run, pull: Pull) -> None:
    """The result is on the branch, so each topic gets its answer."""
    with ledger.read() as db:
        git, head = run_project(db, run).git(), pull.known_head
    assert head
    changed = {each.seq: git.changed_paths(each.began.head or head, head) for each in pull.rounds}
    with ledger.write(durable=True) as tx:
        _require_unchanged(tx, run, pull)
        for each in pull.rounds:
            commit = pull.known_head if pull.known_head != each.began.head else None
            for number, topic in enumerate(each.began.topics, 1):
                # A review's own text often only introduces its threads, which are answered.
                is_preface = topic in pull.topics and pull.topics[topic].kind == "review"
                if (
                    is_preface
                    and len(each.began.topics) > 1
                    and not wording.said_on(number, each.answer)
                ):
                    continue
                text = wording.answer_for(number, each.answer, run.author, commit)
                key = f"{run.name[-4:]}-{each.seq}-{number}"
                is_touched = topic in pull.topics and pull.topics[topic].path in changed[each.seq]
                resolves = is_touched and wording.is_done(number, each.answer)
                tx.append(PostAsked(key=key, topic=topic, text=text, resolves=resolves), run.id)
            if each.began.topics:  # A rewind drops the round, but cannot take its answers back.
                tx.append(RemarksDismissed(items=each.began.items), run.id)
        tx.append(RoundEnded(), run.id)


def require_budget(ledger: Ledger, project: Project, run: Run, history: History) -> None:
    settings = project_settings(project)
    with ledger.read() as db:
        own = history.budget_usd or plan_of(db, run.id).budget_usd
        stop = budget_stop(db, settings, reported_usage.c.run == run.id, own) if own else None
        if not stop and run.goal_id:
            stop = goal_budget_stop(db, get_goal(db, run.goal_id), settings)
    if stop:
        raise ForkyardError(f"Nothing goes to its author. {stop.text}")


def job_log(forge: Forge, job: CiJob) -> str | None:
    with suppress(NotFoundError, RefusedError):  # It has expired, or the token may not read it.
        return forge.job_log(Check(**job.model_dump()))
    return None


def _round(pull: Pull, items: Sequence[Item], subject: str) -> RoundBegan:
    return RoundBegan(
        head=pull.known_head or "",
        causes=tuple(dict.fromkeys(item.cause for item in items)),
        items=tuple(item.key for item in items),
        topics=tuple(topic.id for topic in wording.topics_in(items)),
        subject=subject,
        summary=wording.summary_of(items),
    )


@contextmanager
def _requeueing(
    ledger: Ledger, run: Run, pull: Pull, began: RoundBegan, job: RunJob | None, actor: str
) -> Iterator[Transaction]:
    with deciding(ledger, run.id) as (now, _), ledger.write(durable=True) as tx:
        rules.require(rules.regate, now)
        _require_unchanged(tx, run, pull)
        check_room(tx.db)
        withdraw_in(tx, run.id, "The run went on, so it left the merge queue.")
        cancel_marker(run.id).unlink(missing_ok=True)
        tx.append(began, run.id, actor=actor)
        tx.append(RunQueued(job=job, for_merge=True), run.id, actor=actor)
        yield tx


def _require_unchanged(tx: Transaction, run: Run, pull: Pull) -> None:
    now = history_of(tx.db, run.id).pull
    if (now.known_head, now.rounds, now.handled) != (pull.known_head, pull.rounds, pull.handled):
        raise OutdatedError("Its pull request changed meanwhile. Try again.")
