"""Every command that a run takes: its name, why it may be refused, and what performs it.

A new one is a rule in rules.py, a function that takes the ledger and a run's id, and a line here.
"""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Generic, TypeVar

from forkyard.commands import allowing
from forkyard.following import actions as following
from forkyard.merging import requests
from forkyard.publish.branches import promote
from forkyard.runs import actions, rules
from forkyard.runs.records import Run
from forkyard.runs.review import decisions, editing
from forkyard.runs.rewind import actions as rewinding
from forkyard.runs.rules import CALM, Rule, Situation
from forkyard.runs.status import COMMITTED, MERGEABLE, PullState, Reason, RunStatus
from forkyard.system.text import first_line

Perform = TypeVar("Perform", bound=Callable[..., object])


@dataclass(frozen=True, eq=False)
class Command:
    """A command that is no Action has a view in the window or a request of its own."""

    label: str
    rule: Rule
    terminal: str = ""  # What to type after `forkyard`, with {} for the run.
    _: KW_ONLY
    # Some are allowed more often than they are worth a button, such as a handoff.
    suits: Callable[[Run], object] = lambda run: True

    def why_not(self, run: Run, situation: Situation = CALM) -> str | None:
        return self.rule(run, situation)

    def is_offered(self, run: Run, situation: Situation = CALM) -> bool:
        return not self.why_not(run, situation) and bool(self.suits(run))

    def label_for(self, run: Run) -> str:
        if self is MERGE and run.target:
            return f"Merge into {first_line(run.target, 24)}"
        if self is RESUME and run.status == RunStatus.WAITING:
            return "Retry now"
        if self is RESUME and run.reason == Reason.CHECKS_FAILED:
            return "Check again"
        return self.label


@dataclass(frozen=True, eq=False, kw_only=True)
class Action(Command, Generic[Perform]):
    perform: Perform  # It takes the ledger and the run's id first.
    doing: str = ""  # Shown while it is performed.


_JUDGED = (RunStatus.REJECTED, RunStatus.ESCALATED)


def _goes_out(run: Run, situation: Situation) -> bool:
    is_task = run.goal_id and (run.target or "").endswith(f"goal-{run.goal_id}")
    return bool(run.pull_state) or (run.project_id in situation.by_pull_request and not is_task)


def _is_mergeable(run: Run) -> bool:
    return run.status in MERGEABLE


REPLY = Action("Reply", rules.reply, "reply {} TEXT", perform=actions.reply)
AGREE = Action(
    "Agree to plan",
    rules.agree,
    "reply {} --agree",
    perform=actions.agree_to_plan,
    doing="Agreeing to the plan",
)
APPROVE = Action("Approve", rules.review, "approve {}", perform=decisions.approve)
REJECT = Action("Reject…", rules.review, "reject {} REASON", perform=decisions.reject)
ACCEPT = Action(
    "Accept anyway…",
    rules.accept,
    "accept {}",
    perform=decisions.accept,
    suits=lambda run: run.files and run.status not in COMMITTED and not run.awaits_review,
)
MERGE = Command("Merge…", rules.merge, "merge {}")
MERGE_AS = Command("Edit the message or target…", rules.merge, suits=lambda run: run.target)
FIX_AND_MERGE = Command("Fix and merge", rules.fix_and_merge, "merge {} --fix")
WITHDRAW = Action(
    "Remove from merge queue",
    rules.withdraw,
    "merge {} --withdraw",
    perform=requests.withdraw,
    doing="Removing",
)
PULL_REQUEST = Action(
    "Open pull request…",
    rules.publish,
    "pull-request {}",
    perform=following.pull_request,
    suits=lambda run: _is_mergeable(run) and run.pull_state != PullState.OPEN,
)
SEE_PULL_REQUEST = Command("Show pull request", rules.see_pull_request, "pull-requests show {}")
PROMOTE = Action(
    "Promote to a branch", rules.publish, "promote {}", perform=promote, suits=_is_mergeable
)
UPDATE = Action(
    "Update from target",
    rules.regate,
    "update {}",
    perform=following.update_from_target,
    doing="Updating from the target",
    suits=lambda run: run.target and not run.planning,
)
INCLUDE_EDITS = Action(
    "Include my edits",
    rules.regate,
    "include-edits {}",
    perform=actions.include_edits,
    doing="Including your edits",
    suits=lambda run: not run.planning,
)
CHECK_AND_MERGE = Action(
    "Check and merge", rules.check_and_merge, perform=actions.check_and_merge, doing="Checking"
)
COMPARE = Command("Compare race", rules.compare)
FOLLOW = Command("New run after this…", rules.follow, "run --after {} PROMPT")
RESUME = Action(
    "Resume",
    rules.resume,
    "resume {}",
    perform=actions.resume,
    doing="Resuming",
    suits=lambda run: run.status != RunStatus.QUEUED,
)
ALLOW = Action("Allow and go on", rules.allow, "allow {}", perform=allowing.allow, doing="Allowing")
SWITCH = Action(
    "Switch backend…",
    rules.hand_off,
    "handoff {} --to BACKEND",
    perform=actions.hand_off,
    suits=lambda run: (
        run.is_active and (run.limited_backend or run.author).partition(":")[0] == run.author
    ),
)
PAUSE = Action("Pause", rules.pause, "pause {}", perform=actions.pause, doing="Pausing")
CONTINUE = Action(
    "Continue", rules.unpause, "continue {}", perform=actions.unpause, doing="Continuing"
)
CANCEL = Action("Cancel run", rules.cancel, "cancel {}", perform=actions.cancel, doing="Cancelling")
EARLIER = Action(
    "Move up in queue", rules.move_up, perform=partial(actions.move, by=-1), doing="Moving"
)
LATER = Action(
    "Move down in queue", rules.move_down, perform=partial(actions.move, by=1), doing="Moving"
)
FIRST = Action(
    "Move to front of queue", rules.move_up, perform=partial(actions.move, by=None), doing="Moving"
)
ARCHIVE = Action(
    "Archive",
    rules.archive,
    "archive {}",
    perform=actions.archive,
    doing="Archiving",
    suits=lambda run: not run.archived,
)
UNARCHIVE = Action(
    "Unarchive",
    rules.always,
    "archive {} --undo",
    perform=partial(actions.archive, archived=False),
    doing="Unarchiving",
    suits=lambda run: run.archived,
)
RENAME = Action("Rename…", rules.always, "rename {} TITLE", perform=actions.rename)
TAKE_OVER = Command("Take over", rules.take_over, "take-over {}")
COPY_ID = Command("Copy run id", rules.always)
# These belong to one checkpoint, check or message, so no menu of the run lists them.
REVERT = Action("Revert", rules.regate, perform=actions.revert_to)
DISCARD = Action("Discard", rules.regate, "discard {} PATH", perform=editing.discard_files)
RERUN = Action("Run again", rules.regate, perform=actions.rerun_check)
REWIND = Action("Edit…", rules.rewind, "rewind {} N", perform=rewinding.rewind)
RETURN = Action("Return to it", rules.rewind, perform=rewinding.return_to)

# In the order of the menus.
ALL: tuple[Command, ...] = (
    REPLY,
    AGREE,
    APPROVE,
    REJECT,
    ACCEPT,
    MERGE,
    MERGE_AS,
    CHECK_AND_MERGE,
    FIX_AND_MERGE,
    WITHDRAW,
    PULL_REQUEST,
    SEE_PULL_REQUEST,
    PROMOTE,
    UPDATE,
    INCLUDE_EDITS,
    COMPARE,
    FOLLOW,
    ALLOW,
    RESUME,
    SWITCH,
    PAUSE,
    CONTINUE,
    CANCEL,
    EARLIER,
    LATER,
    FIRST,
    TAKE_OVER,
    RENAME,
    ARCHIVE,
    UNARCHIVE,
    COPY_ID,
)


@dataclass(frozen=True)
class Offers:
    all: tuple[Command, ...]
    primary: Command | None
    beside: tuple[Command, ...]  # These get a button too; the rest are in a menu.


def offers_for(run: Run, situation: Situation = CALM) -> Offers:
    possible = tuple(command for command in ALL if command.is_offered(run, situation))
    primary, beside = _next(run, situation)
    if CHECK_AND_MERGE in possible and run.pull_state:
        primary, beside = [INCLUDE_EDITS], []
    elif CHECK_AND_MERGE in possible:
        primary, beside = [CHECK_AND_MERGE], [INCLUDE_EDITS]
    return Offers(
        possible,
        next((command for command in primary if command in possible), None),
        tuple(command for command in beside if command in possible),
    )


def why_not_in_review(run: Run) -> str | None:
    return rules.in_review(run, CALM)


def next_in_terminal(run: Run, situation: Situation = CALM) -> list[str]:
    """What to type next, for a run that waits for the user."""
    primary = offers_for(run, situation).primary
    if not primary or run.is_active or run.status == RunStatus.MERGED:
        return []
    steps = ["diff {}"] if primary in (MERGE, PULL_REQUEST, APPROVE) else []
    steps += [primary.terminal, REJECT.terminal] if primary is APPROVE else [primary.terminal]
    if run.reason == Reason.CHECKS_FAILED:
        steps.append(f"{RESUME.terminal}    # after you correct the checks or the set-up")
    return [f"forkyard {step.format(run.name)}" for step in steps]


def _next(run: Run, situation: Situation) -> tuple[list[Command], list[Command]]:
    """The candidates for the primary button, best first, and the buttons beside it."""
    if run.merge_state and not run.is_active:
        return [], [WITHDRAW]
    if run.pull_state == PullState.THEIRS and run.status in (*MERGEABLE, *_JUDGED):
        return [SEE_PULL_REQUEST], [ARCHIVE]
    match run.status:
        case RunStatus.QUEUED | RunStatus.RUNNING:
            return [CONTINUE], [FIRST, PAUSE, CANCEL]
        case RunStatus.WAITING:
            return [SWITCH], [CANCEL, RESUME]
        case RunStatus.ANSWERED if run.planning:
            return [AGREE], [REPLY]
        case RunStatus.ESCALATED if run.awaits_review:
            return [APPROVE], [REJECT]
        case RunStatus.APPROVED | RunStatus.ACCEPTED if run.pull_state == PullState.OPEN:
            return (
                ([SEE_PULL_REQUEST], [TAKE_OVER])
                if run.pull_needs_you
                else ([], [SEE_PULL_REQUEST])
            )
        case RunStatus.APPROVED | RunStatus.ACCEPTED if _goes_out(run, situation):
            return [PULL_REQUEST], [ARCHIVE if run.pull_state == PullState.CLOSED else TAKE_OVER]
        case RunStatus.APPROVED | RunStatus.ACCEPTED:
            return [ALLOW, FIX_AND_MERGE, MERGE], [TAKE_OVER]
        case RunStatus.MERGED:
            return [ARCHIVE], []
        case RunStatus.ANSWERED | RunStatus.REJECTED | RunStatus.ESCALATED:
            return [REPLY, INCLUDE_EDITS], [RESUME, ACCEPT]
    return [ALLOW, RESUME], [REPLY]
