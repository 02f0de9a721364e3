"""A fresh, read-only session reviews the frozen tree."""

from forkyard.backends.registry import backend_named
from forkyard.forks.freeze.freeze import NestedRepositoryError, peek
from forkyard.runs import prompts
from forkyard.runs.checks.hooks import MessageJudge, MessageRefusedError
from forkyard.runs.commit import whole_message
from forkyard.runs.events import Finding, Reviewed, RunWarned, StepStarted
from forkyard.runs.review.reading import why_unread
from forkyard.runs.review.verdict import new_marker, read_verdict
from forkyard.runs.run_seats import reviewer_seat
from forkyard.runs.status import ME, EndedError, Outcome, Reason, RunStatus, failed, rejected
from forkyard.seats.prompts import discard_pending, send
from forkyard.seats.turns.driver import Driver
from forkyard.seats.turns.turn import Looks
from forkyard.seats.turns.workplace import Workplace
from forkyard.system.text import listing
from forkyard.system.threads import blocking
from forkyard.worker.context import RunContext
from forkyard.worker.fallback import choose_reviewer
from forkyard.worker.review_prompt import (
    ask_again,
    ask_for_message,
    ask_to_read,
    patch_file,
    review_prompt,
)

_MESSAGE_TRIES = 2


async def win_approval(context: RunContext) -> None:
    limited: set[str] = set()
    reviewer = await blocking(choose_reviewer, context)
    while True:
        try:
            return await _ask_for_approval(context, reviewer)
        except EndedError as ended:
            if ended.outcome.reason != Reason.RATE_LIMITED:
                raise
            limited.add(reviewer)
            if (reviewer := await blocking(choose_reviewer, context)) in limited:
                raise


async def _ask_for_approval(context: RunContext, reviewer: str) -> None:
    started = StepStarted(step="review", attempt=context.run.attempt, backend=reviewer)
    await blocking(context.start_step, started)
    if reviewer == ME:
        raise EndedError(Outcome(RunStatus.ESCALATED, detail="It waits for your review."))
    review = await _review(context, reviewer)
    await blocking(context.record, review)
    await blocking(require_unchanged, context, "during the review")
    match review.decision:
        case "reject":
            raise rejected(Reason.REVIEW_REJECTED, review.reason, prompts.about_rejection(review))
        case "escalate":
            raise EndedError(Outcome(RunStatus.ESCALATED, detail=review.reason))
        case None:
            raise failed(
                Reason.NO_VERDICT, f"Asked twice, {reviewer} did not give exactly one verdict."
            )


def require_unchanged(context: RunContext, when: str) -> None:
    assert context.run.tree
    try:
        now = peek(context.ledger, context.fork)
    except NestedRepositoryError as error:
        raise rejected(Reason.TREE_CHANGED, f"The fork changed {when}. {error}") from None
    if now != context.run.tree:
        changed = listing(context.source.changed_paths(context.run.tree, now))
        raise rejected(Reason.TREE_CHANGED, f"Files changed {when}: {changed}.")


async def _review(context: RunContext, reviewer: str) -> Reviewed:
    marker = new_marker()
    with context.ledger.read() as db:
        seat = reviewer_seat(db, context.run)
    prompt = await blocking(review_prompt, context, marker)
    remembers = backend_named(reviewer, context.settings).capabilities.resume
    driver = Driver(
        context.ledger,
        seat,
        Workplace(context.host, context.fork.path, dict),
        context.settings,
        read_only=True,
        fresh=True,
        budget=context.budget_stop,
    )
    findings: tuple[Finding, ...] = ()
    guide: tuple[tuple[str, str], ...] = ()
    looks: list[Looks] = []
    text, message = prompt, ""
    async with driver:
        for _ in range(2):
            await blocking(_ask, context, seat, text)
            turn = await driver.take_turn(role="review", timeout=context.plan.review_timeout)
            context.require_finished(turn, "reviewer", reviewer)
            verdict = read_verdict(turn.answer, marker)
            findings = verdict.findings or findings
            message = verdict.message or message
            guide = verdict.guide or guide
            looks.append(turn.looks)
            unread = (
                "" if verdict.decision == "escalate" else await blocking(_unread, context, looks)
            )
            if verdict.decision and not unread:
                break
            again = ask_to_read(marker, unread) if unread else ask_again(marker)
            text = again if remembers else f"{prompt}\n\n{again}"
        if verdict.decision in ("approve", "escalate") and not unread:
            message = await _fix_message(context, driver, reviewer, marker, message)
    if unread:
        words = f"{reviewer} could not read the code, so it gave no verdict.\n{unread}"
        raise failed(Reason.REVIEWER_FAILED, words)
    return Reviewed(
        tree=context.run.tree,
        attempt=context.run.attempt,
        reviewer=reviewer,
        decision=verdict.decision,
        reason=verdict.reason,
        answer=turn.answer,
        findings=findings,
        message=message,
        guide=guide,
    )


async def _fix_message(
    context: RunContext, driver: Driver, reviewer: str, marker: str, proposed: str
) -> str:
    """While the commit-msg hook refuses the message, the reviewer is asked for another."""
    with context.ledger.read() as db:
        seat = reviewer_seat(db, context.run)
    refused = await blocking(_refusal, context, reviewer, proposed)
    for _ in range(_MESSAGE_TRIES):
        stop = await blocking(context.budget_stop) if refused else None
        if stop or not refused:
            break
        asked = ask_for_message(context, marker, refused.message, refused.said)
        await blocking(_ask, context, seat, asked)
        # The verdict stands, however this turn ends.
        turn = await driver.take_turn(role="review", timeout=context.plan.review_timeout)
        if (another := read_verdict(turn.answer, marker).message) in ("", proposed):
            break
        proposed, refused = another, await blocking(_refusal, context, reviewer, another)
    if refused:
        await blocking(context.record, RunWarned(text=str(refused)))
    return proposed


def _refusal(context: RunContext, reviewer: str, proposed: str) -> MessageRefusedError | None:
    git, run = context.source, context.run
    if (judge := MessageJudge(git, run, context.plan)).has_hook:
        try:
            judge.accepted(
                whole_message(git, run, context.history, proposed, reviewer, approved=True)
            )
        except MessageRefusedError as error:
            return error
    return None


def _unread(context: RunContext, looks: list[Looks]) -> str:
    def has_file(path: str) -> bool:
        return context.source.maybe("cat-file", "-t", f"{context.run.tree}:{path}") == "blob"

    return why_unread(looks, has_file, has_diff=not patch_file(context).exists())


def _ask(context: RunContext, seat: str, text: str) -> None:
    # A reviewer may read outside the fork only what is attached.
    handed = [patch] if (patch := patch_file(context)).exists() else []
    with context.ledger.write() as tx:
        discard_pending(tx, seat)  # A review that was cut off had another marker.
        send(tx, seat, text, origin="gate", attachments=handed)
