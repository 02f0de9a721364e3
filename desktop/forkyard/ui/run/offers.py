"""What the user can do with a run in each state, and which of it comes next. A pure rule."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum
from functools import partial

from PySide6.QtWidgets import QMenu

from forkyard.runs.records import Run
from forkyard.runs.status import COMMITTED, ME, MERGEABLE, RESUMABLE, RunStatus
from forkyard.system.text import first_line
from forkyard.ui.overview import Facts
from forkyard.ui.run.looks import awaits_agreement
from forkyard.ui.widgets import action


class Command(Enum):
    REPLY = "Reply"
    AGREE = "Agree to plan"
    APPROVE = "Approve"
    REJECT = "Reject…"
    ACCEPT = "Accept anyway…"
    MERGE = "Merge…"
    PULL_REQUEST = "Open pull request…"
    PROMOTE = "Promote to a branch"
    UPDATE = "Update from target"
    INCLUDE_EDITS = "Include my edits"
    COMPARE = "Compare race"
    FOLLOW = "New run after this…"
    RESUME = "Resume"
    SWITCH = "Switch backend…"
    PAUSE = "Pause"
    CONTINUE = "Continue"
    CANCEL = "Cancel run"
    EARLIER = "Move up in queue"
    LATER = "Move down in queue"
    FIRST = "Move to front of queue"
    ARCHIVE = "Archive"
    UNARCHIVE = "Unarchive"
    COPY_ID = "Copy run id"

    def label(self, run: Run) -> str:
        if self is Command.MERGE and run.target:
            return f"Merge into {first_line(run.target, 24)}"
        if self is Command.RESUME and run.status == RunStatus.WAITING:
            return "Retry now"
        return self.value


@dataclass(frozen=True)
class Offers:
    all: tuple[Command, ...]
    primary: Command | None
    beside: tuple[Command, ...]  # These get a button too; the rest are in a menu.


def offers_for(run: Run, facts: Facts) -> Offers:
    possible = tuple(command for command, applies in _rules(run, facts).items() if applies)
    primary, beside = _next(run)
    return Offers(
        possible,
        next((command for command in primary if command in possible), None),
        tuple(command for command in beside if command in possible),
    )


def can_be_followed(run: Run) -> bool:
    """It is approved but not merged, or is on its way to that."""
    on_its_way = run.is_active or run.status == RunStatus.ESCALATED or awaits_agreement(run)
    return not run.is_imported and (on_its_way or run.status in MERGEABLE)


def fill_menu(
    menu: QMenu, run: Run, commands: Iterable[Command], perform: Callable[[Command, Run], object]
) -> None:
    for command in commands:
        action(menu, command.label(run), partial(perform, command, run))


def _rules(run: Run, facts: Facts) -> dict[Command, object]:
    status, own = run.status, not run.is_imported
    is_open = own and status != RunStatus.MERGED
    at_rest = is_open and not run.is_active and run.fork_id
    place = facts.queue.index(run.id) if run.id in facts.queue else None
    return {
        Command.REPLY: is_open and run.author != ME,
        Command.AGREE: own and awaits_agreement(run),
        Command.APPROVE: own and status == RunStatus.ESCALATED,
        Command.REJECT: own and status == RunStatus.ESCALATED,
        Command.ACCEPT: at_rest and run.files and status not in (*COMMITTED, RunStatus.ESCALATED),
        Command.MERGE: own and status in MERGEABLE,
        Command.PULL_REQUEST: own and status in MERGEABLE,
        Command.PROMOTE: own and status in MERGEABLE,
        Command.UPDATE: at_rest and run.target and not run.planning,
        Command.INCLUDE_EDITS: at_rest and not run.planning,
        Command.COMPARE: run.race,
        Command.FOLLOW: can_be_followed(run),
        Command.RESUME: own and status in (*RESUMABLE, RunStatus.WAITING),
        Command.SWITCH: run.is_active
        and run.author != ME
        and run.limited_backend in (None, run.author),
        Command.PAUSE: status == RunStatus.RUNNING
        and run.step == "author"
        and run.id not in facts.paused,
        Command.CONTINUE: run.id in facts.paused,
        Command.CANCEL: run.is_active,
        Command.EARLIER: place,
        Command.LATER: place is not None and place < len(facts.queue) - 1,
        Command.FIRST: place,
        Command.ARCHIVE: not (run.is_active or run.archived),
        Command.UNARCHIVE: run.archived,
        Command.COPY_ID: True,
    }


def _next(run: Run) -> tuple[list[Command], list[Command]]:
    """The candidates for the primary button, best first, and the buttons beside it."""
    match run.status:
        case RunStatus.QUEUED | RunStatus.RUNNING:
            return [Command.CONTINUE], [Command.FIRST, Command.PAUSE, Command.CANCEL]
        case RunStatus.WAITING:
            return [Command.SWITCH], [Command.CANCEL, Command.RESUME]
        case RunStatus.ANSWERED if run.planning:
            return [Command.AGREE], [Command.REPLY]
        case RunStatus.ESCALATED:
            return [Command.APPROVE], [Command.REJECT]
        case RunStatus.APPROVED | RunStatus.ACCEPTED:
            return [Command.MERGE], [Command.REPLY]
        case RunStatus.MERGED:
            return [Command.ARCHIVE], []
        case RunStatus.ANSWERED | RunStatus.REJECTED:
            return [Command.REPLY, Command.INCLUDE_EDITS], [Command.ACCEPT]
    return [Command.RESUME], [Command.REPLY]
