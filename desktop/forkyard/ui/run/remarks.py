"""What the run view says under the stepper: why a run stopped or waits, and its warnings."""

import re
from datetime import datetime
from typing import NamedTuple

from forkyard.api.looks import conflict_of
from forkyard.api.overview import Facts
from forkyard.api.runs import Snapshot
from forkyard.api.values.runs import ME, PullState, Reason, RunStatus, table
from forkyard.ui.widgets.note import Kind

_ERROR = re.compile(r"error|fatal|not found|no such|denied|cannot|failed", re.IGNORECASE)
_CORRECT_IT = (
    "If the check or the set-up is wrong, correct it under File › Project Checks, and check again."
)


class Remark(NamedTuple):
    kind: Kind
    text: str
    remedy: tuple[str, table.Command | str] | None = None  # A button, and its command or tab.


def remarks_on(snapshot: Snapshot, facts: Facts) -> list[Remark]:
    """The most pressing first."""
    run = snapshot.run
    state, conflict = _state(snapshot, facts), conflict_of(run, facts)
    remarks = [state] if state and state.text else []
    if run.status != RunStatus.MERGED:
        risks = [note.shown for note in snapshot.history.risks(run.tree)]
        # Plain notes need nothing of the user. The header counts them, and Details has them.
        if texts := [*_damage(snapshot), *risks]:
            remarks.append(Remark("warn", "  ".join(texts), ("Details", "details")))
        remarks += [Remark("info", f"{conflict}.")] if conflict else []
    return remarks


def warnings_of(snapshot: Snapshot) -> list[str]:
    history, fork = snapshot.history, snapshot.fork
    notes = [note.shown for note in history.notes(snapshot.run.tree)]
    return list(dict.fromkeys([*_damage(snapshot), *notes, *(fork.warnings if fork else ())]))


def _damage(snapshot: Snapshot) -> list[str]:
    found = []
    if unreadable := snapshot.history.unreadable:
        found.append(f"{unreadable} of this run's events cannot be read.")
    if snapshot.fork and snapshot.fork.status == "missing":
        found.append("The fork's folder is gone.")
    return found


def _state(snapshot: Snapshot, facts: Facts) -> Remark | None:
    run, left = snapshot.run, snapshot.history.merge.left
    stands = snapshot.history.pull.stands
    # An open one's own tab comes first, and says what it needs.
    is_stuck = run.pull_needs_you and run.pull_state != PullState.OPEN
    match run.status:
        case RunStatus.APPROVED | RunStatus.ACCEPTED if stands and is_stuck:
            return Remark("warn", stands.detail, ("Show", table.SEE_PULL_REQUEST))
        case RunStatus.QUEUED if run.id in facts.holds:
            return Remark("info", f"Not started yet: {facts.holds[run.id]}.")
        case RunStatus.WAITING if run.limited_backend:
            when = f" at {datetime.fromtimestamp(run.resume_at):%a %H:%M}" if run.resume_at else ""
            limited = f"{run.limited_backend} is rate limited. The run goes on by itself{when}."
            return Remark("warn", f"{limited} {run.detail}", ("Choose a fallback…", table.SWITCH))
        case RunStatus.WAITING | RunStatus.UNFINISHED:
            return Remark("warn", run.detail)
        case RunStatus.ESCALATED if not run.awaits_review:
            return Remark("warn", f"{run.author} cannot do it: {run.detail}", ("Reply", "reply"))
        case RunStatus.ESCALATED if run.reviewer == ME:
            return Remark("info", "You are the reviewer. Read the diff, then approve or reject it.")
        case RunStatus.ESCALATED:
            return Remark("warn", f"{run.reviewer} asks: {run.detail}", ("Reply", "reply"))
        case RunStatus.ANSWERED if run.awaits_agreement:
            return Remark(
                "info", "Nothing has been edited yet. Agree to the plan, or reply to change it."
            )
        case RunStatus.FAILED if run.reason == Reason.SANDBOX_KEPT:
            return _about_the_sandbox(run.detail)
        case RunStatus.APPROVED | RunStatus.ACCEPTED if left and left.kept:
            return _about_the_sandbox(left.detail)
        case RunStatus.FAILED if run.reason == Reason.SETUP_FAILED:
            return Remark("bad", _with_its_error(run.detail), ("Show the log", "checks"))
        case RunStatus.FAILED if run.reason == Reason.NO_PRICE:
            cause = run.detail.partition(". ")[0]
            return Remark("warn", f"{cause}.", ("Give a price…", table.RESUME))
        case RunStatus.REJECTED if run.reason == Reason.CHECKS_FAILED:
            history = snapshot.history
            is_not_its_fault = any(map(history.fails_on_base, history.latest_checks(run.tree)))
            text = f"{run.detail} {_CORRECT_IT}" if is_not_its_fault else run.detail
            return Remark("bad", text, ("Show the log", "checks"))
        case RunStatus.REJECTED | RunStatus.FAILED:
            return Remark("bad", run.detail)
        case RunStatus.APPROVED | RunStatus.ACCEPTED if left and left.why != "withdrawn":
            has_log = left.why in ("checks_failed", "target_fails")
            again = ("Merge again", table.MERGE) if left.why == "uncommitted" else None
            return Remark("bad", left.detail, ("Show the log", "checks") if has_log else again)
        case RunStatus.APPROVED | RunStatus.ACCEPTED if run.id in facts.unmergeable:
            return Remark("warn", facts.unmergeable[run.id])
    return None


def _about_the_sandbox(detail: str) -> Remark:
    said = detail.partition("\n")[0]
    scope = "If you allow that, every agent and check of this project gets it."
    return Remark("warn", f"{said} {scope}", ("Show the log", "checks"))


def _with_its_error(detail: str) -> str:
    """A log opens with progress. What went wrong is near its end."""
    what, *log = (line.strip() for line in detail.split("\n") if line.strip())
    return "\n".join([what, *([line for line in log if _ERROR.search(line)] or log)[-1:]])
