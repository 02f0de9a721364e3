"""Why a command cannot be given to a run, or None if it can. Pure rules.

The table asks them what to offer, and each action asks again at the moment that it acts.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from forkyard.runs.records import Run
from forkyard.runs.status import (
    COMMITTED,
    ME,
    MERGEABLE,
    RESUMABLE,
    MergeState,
    PullState,
    Reason,
    RunStatus,
)
from forkyard.system.errors import ForkyardError


@dataclass(frozen=True)
class Situation:
    """What some rules need to know beyond the run itself."""

    queue: tuple[str, ...] = ()  # The queued runs, in order.
    paused: frozenset[str] = frozenset()  # The running runs whose agent is paused.
    # The approved runs that conflict with their target or failed on it, and the words for that.
    unmergeable: Mapping[str, str] = field(default_factory=dict)
    edited: frozenset[str] = frozenset()  # The runs whose fork has edits that are not checked.
    by_pull_request: frozenset[str] = frozenset()  # The projects whose merge.via says so.


Rule = Callable[[Run, Situation], str | None]
CALM = Situation()
NEEDS_FROM_SANDBOX = "It was refused "  # How the words in `unmergeable` start for such a run.


def require(rule: Rule, run: Run, situation: Situation = CALM) -> None:
    if why_not := rule(run, situation):
        raise ForkyardError(why_not)


def always(run: Run, situation: Situation) -> str | None:
    return None


def reply(run: Run, situation: Situation) -> str | None:
    no_author = "This run has no author agent. Use “Start a run here” on its fork."
    return _closed(run) or (no_author if run.author == ME else None)


def agree(run: Run, situation: Situation) -> str | None:
    if not run.awaits_agreement:
        return "The run has no plan that waits for you."
    return reply(run, situation)


def rewind(run: Run, situation: Situation) -> str | None:
    is_lent = run.step == "terminal" and run.status == RunStatus.RUNNING
    return reply(run, situation) or ("Its session is open in a terminal." if is_lent else None)


def resume(run: Run, situation: Situation) -> str | None:
    if run.reason == Reason.CHECKS_FAILED:
        return regate(run, situation)
    if run.status not in (*RESUMABLE, RunStatus.WAITING, RunStatus.QUEUED):
        return f"The run is {run.status}, so there is nothing to resume."
    return _closed(run)


def allow(run: Run, situation: Situation) -> str | None:
    if _merge_was_kept(run, situation):
        return merge(run, situation)
    nothing = "The run does not wait for anything that the sandbox refused."
    return resume(run, situation) if run.reason == Reason.SANDBOX_KEPT else nothing


def cancel(run: Run, situation: Situation) -> str | None:
    return None if run.is_active else f"The run is {run.status}, so there is nothing to cancel."


def hand_off(run: Run, situation: Situation) -> str | None:
    return _closed(run) or ("This run has no author agent." if run.author == ME else None)


def regate(run: Run, situation: Situation) -> str | None:
    """For whatever takes the fork's files through the gate again."""
    no_fork = None if run.fork_id else "The run has no fork yet. Resume it first."
    return _closed(run) or _active(run) or no_fork


def decide(run: Run, situation: Situation) -> str | None:
    """What every verdict, merge and push needs."""
    return "An imported run can be read, but not changed." if run.is_imported else _active(run)


def review(run: Run, situation: Situation) -> str | None:
    if why_not := decide(run, situation):
        return why_not
    if run.reason == Reason.CANNOT_BE_DONE:
        return "Its author gave up, and nothing was checked. Reply, accept it, or archive it."
    if run.status != RunStatus.ESCALATED or not run.tree:
        return (
            f"The run is {run.status}, and does not wait for your review. "
            "To take its change without an approval, accept it."
        )
    return None


def accept(run: Run, situation: Situation) -> str | None:
    merged = "The run is already merged." if run.status == RunStatus.MERGED else None
    return decide(run, situation) or merged


def publish(run: Run, situation: Situation) -> str | None:
    if why_not := decide(run, situation):
        return why_not
    if run.pull_state == PullState.THEIRS:
        return "The run reviews someone else's pull request, which is merged on its forge."
    if run.status not in COMMITTED or not run.commit:
        return f"The run is {run.status}. Only an approved or accepted run has a commit to use."
    return None


def merge(run: Run, situation: Situation) -> str | None:
    if run.status == RunStatus.MERGED and not run.is_imported:
        return f"The run is already merged into {run.target}."
    if run.merge_state:
        return "The run is in the merge queue already."
    return publish(run, situation)


def fix_and_merge(run: Run, situation: Situation) -> str | None:
    is_broken = run.id in situation.unmergeable and not _merge_was_kept(run, situation)
    nothing = None if is_broken else "Nothing is known to need a fix."
    return merge(run, situation) or reply(run, situation) or nothing


def check_and_merge(run: Run, situation: Situation) -> str | None:
    unedited = None if run.id in situation.edited else "Its fork has no edit that is not checked."
    return regate(run, situation) or unedited or (None if run.target else "It has no target.")


def take_over(run: Run, situation: Situation) -> str | None:
    if run.is_with_user:
        return "Its session is open in a terminal already."
    return reply(run, situation) or (None if run.attempt else "Its author has no session yet.")


def in_review(run: Run, situation: Situation) -> str | None:
    is_open = run.pull_state == PullState.OPEN and run.is_open
    return None if is_open else "The run has no open pull request."


def see_pull_request(run: Run, situation: Situation) -> str | None:
    return None if run.pull_state else "The run has no pull request."


def withdraw(run: Run, situation: Situation) -> str | None:
    return _landing(run) or (None if run.merge_state else "The run is not in the merge queue.")


def follow(run: Run, situation: Situation) -> str | None:
    on_its_way = run.is_active or run.status == RunStatus.ESCALATED or run.awaits_agreement
    is_own = not run.is_imported and run.pull_state != PullState.THEIRS
    if not is_own or not (on_its_way or run.status in MERGEABLE):
        return "Only a run that is approved, or on its way to that, can be followed."
    return None


def compare(run: Run, situation: Situation) -> str | None:
    return None if run.race else "The run is not in a race."


def pause(run: Run, situation: Situation) -> str | None:
    if run.status != RunStatus.RUNNING or run.step != "author":
        return "Its author is not at work."
    return "It is paused already." if run.id in situation.paused else None


def unpause(run: Run, situation: Situation) -> str | None:
    return None if run.id in situation.paused else "It is not paused."


def move_up(run: Run, situation: Situation) -> str | None:
    first = "It is first in the queue." if run.id in situation.queue[:1] else None
    return _not_queued(run, situation) or first


def move_down(run: Run, situation: Situation) -> str | None:
    last = "It is last in the queue." if run.id in situation.queue[-1:] else None
    return _not_queued(run, situation) or last


def archive(run: Run, situation: Situation) -> str | None:
    return _active(run)


def _merge_was_kept(run: Run, situation: Situation) -> bool:
    return situation.unmergeable.get(run.id, "").startswith(NEEDS_FROM_SANDBOX)


def _closed(run: Run) -> str | None:
    if run.is_imported:
        return "An imported run can be read, but not continued."
    if run.status == RunStatus.MERGED:
        return "The run is merged. Start a new run for more changes."
    if run.fork_owner not in (None, run.id):
        return f"Its fork now belongs to the run {run.fork_owner}. Go on there."
    return _landing(run)


def _landing(run: Run) -> str | None:
    return "The run is being merged just now." if run.merge_state == MergeState.LANDING else None


def _active(run: Run) -> str | None:
    return f"The run is {run.status}. Let it end, or cancel it, first." if run.is_active else None


def _not_queued(run: Run, situation: Situation) -> str | None:
    return None if run.id in situation.queue else "Only queued runs have a place in the queue."
