"""The five steps of a run, and how far each got. A pure rule."""

from dataclasses import dataclass

from forkyard.api.looks import IN_REVIEW, MARKS, NEEDS_YOU
from forkyard.api.runs import Snapshot
from forkyard.api.values.runs import COMMITTED, MERGEABLE, Reason, Run, RunStatus, StepTime
from forkyard.system.text import duration
from forkyard.ui.theme import Tone

Mark = tuple[str, Tone]
DONE: Mark = ("check", "good")
FAILED: Mark = ("x", "bad")
AHEAD: Mark = ("circle", "faint")
SKIPPED: Mark = ("circle-minus", "faint")
_FORK, _AUTHOR, _CHECKS, _REVIEW = range(4)
_PLACES = {"fork": _FORK, "setup": _FORK, "author": _AUTHOR, "review": _REVIEW} | {
    "checks": _CHECKS,
    "probes": _CHECKS,
    "terminal": _AUTHOR,
}


@dataclass(frozen=True)
class Step:
    name: str
    mark: Mark
    detail: str = ""


def steps_of(snapshot: Snapshot, now: float) -> list[Step]:
    run = snapshot.run
    setting_up = run.step == "setup" and run.status in (RunStatus.RUNNING, RunStatus.FAILED)
    setting_up = setting_up and not _sets_up_again(run)
    forking, authoring = (_time(snapshot, place, now) for place in (_FORK, _AUTHOR))
    attempt = f" · attempt {run.attempt}" if run.attempt > 1 else ""
    author = "with you" if run.is_with_user else f"{run.author} {authoring}".strip() + attempt
    author = theirs.author if (theirs := snapshot.history.pull.theirs) else author
    return [
        Step("Set-up" if setting_up else "Fork", _progress(snapshot, _FORK), forking),
        Step("Plan" if run.planning else "Author", _progress(snapshot, _AUTHOR), author),
        _checks(snapshot),
        _review(snapshot),
        _outcome(snapshot),
    ]


def _sets_up_again(run: Run) -> bool:
    """The author has finished, so the steps must not seem to start over."""
    return run.step == "setup" and run.status == RunStatus.RUNNING and bool(run.tree)


def _checks(snapshot: Snapshot) -> Step:
    run, mark = snapshot.run, _progress(snapshot, _CHECKS)
    if not run.check_count:
        return Step("No checks", SKIPPED)
    if _sets_up_again(run):
        return Step("Checks", mark, "setting up again")
    if not run.checks or run.is_with_user:
        return Step("Checks", SKIPPED if mark == DONE else mark)
    passed = sum(code == 0 for _, code in run.checks)
    if mark != MARKS[RunStatus.RUNNING] and len(run.checks) == run.check_count:
        refused = any(
            c.failed and c.started.required for c in snapshot.history.latest_checks(run.tree)
        )
        mark = DONE if passed == run.check_count else FAILED if refused else ("check", "warn")
    if run.step == "probes" and run.is_active:
        return Step("Checks", mark, "probing")
    return Step("Checks", mark, f"{passed} of {run.check_count} passed")


def _review(snapshot: Snapshot) -> Step:
    run, mark = snapshot.run, _progress(snapshot, _REVIEW)
    verdicts = [review.decision for review in snapshot.history.reviews if review.tree == run.tree]
    if run.awaits_review:
        mark = NEEDS_YOU
    elif verdicts and not run.is_active and run.reason != Reason.TREE_CHANGED:
        mark = DONE if verdicts[-1] == "approve" else FAILED
    elif run.status in COMMITTED:
        mark = SKIPPED
    return Step("Review", mark, run.reviewer or "")


def _outcome(snapshot: Snapshot) -> Step:
    run = snapshot.run
    cost = snapshot.cost.label() if snapshot.cost.usd is not None else ""
    if run.status == RunStatus.RUNNING:
        return Step("Outcome", AHEAD, cost)
    if run.status == RunStatus.ESCALATED or run.awaits_agreement:
        return Step("Needs you", NEEDS_YOU, cost)
    if run.merge_state and run.status in MERGEABLE:
        return Step("Merging", MARKS[RunStatus.RUNNING], cost)
    if run.is_in_review and run.status in MERGEABLE:
        return Step("In review", NEEDS_YOU if run.pull_needs_you else IN_REVIEW, cost)
    return Step(run.status.capitalize(), MARKS[run.status], cost)


def _progress(snapshot: Snapshot, place: int) -> Mark:
    run = snapshot.run
    if run.is_imported:
        return DONE if place == _AUTHOR and run.status != RunStatus.FAILED else SKIPPED
    reached = _PLACES.get(run.step or "", _FORK if run.status == RunStatus.RUNNING else -1)
    reached = _CHECKS if _sets_up_again(run) else reached
    if place != reached:
        is_over = run.status in (*COMMITTED, RunStatus.ANSWERED, RunStatus.REJECTED)
        ahead = SKIPPED if is_over and not run.awaits_agreement else AHEAD
        return DONE if place < reached else ahead
    if run.status in (RunStatus.FAILED, RunStatus.REJECTED):
        return FAILED
    if run.reason == Reason.CANNOT_BE_DONE:
        return NEEDS_YOU
    stopped = (RunStatus.CANCELLED, RunStatus.UNFINISHED)
    return MARKS[run.status] if run.is_active or run.status in stopped else DONE


def _time(snapshot: Snapshot, place: int, now: float) -> str:
    def seconds(step: StepTime) -> float:
        return (step.ended_at or now) - step.started_at

    steps = [step for step in snapshot.history.steps if _PLACES[step.step] == place]
    return duration(sum(map(seconds, steps))) if steps else ""
