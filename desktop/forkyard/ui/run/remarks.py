"""What the run view says under the stepper: why a run stopped or waits, and its warnings."""

from datetime import datetime

from forkyard.runs.status import ME, RunStatus
from forkyard.ui.overview import Facts
from forkyard.ui.run.looks import awaits_agreement, conflict_of
from forkyard.ui.run.snapshot import Snapshot
from forkyard.ui.widgets.note import Kind

Remark = tuple[Kind, str]


def remarks_on(snapshot: Snapshot, facts: Facts) -> list[Remark]:
    state, conflict = _state(snapshot, facts), conflict_of(snapshot.run, facts)
    remarks = [state] if state and state[1] else []
    warnings = [*([f"{conflict}."] if conflict else []), *warnings_of(snapshot)]
    if warnings and snapshot.run.status != RunStatus.MERGED:
        remarks.append(("warn", "  ".join(warnings)))
    return remarks


def warnings_of(snapshot: Snapshot) -> list[str]:
    history, fork = snapshot.history, snapshot.fork
    notes = [note.shown for note in history.notes(snapshot.run.tree)]
    warnings = [*notes, *(fork.warnings if fork else ())]
    if fork and fork.status == "missing":
        warnings.insert(0, "The fork's folder is gone.")
    if history.unreadable:
        warnings.insert(0, f"{history.unreadable} of this run's events cannot be read.")
    return list(dict.fromkeys(warnings))


def _state(snapshot: Snapshot, facts: Facts) -> Remark | None:
    run = snapshot.run
    match run.status:
        case RunStatus.QUEUED if run.id in facts.holds:
            return "info", f"Not started yet: {facts.holds[run.id]}."
        case RunStatus.WAITING:
            when = f" at {datetime.fromtimestamp(run.resume_at):%a %H:%M}" if run.resume_at else ""
            limited = f"{run.limited_backend} is rate limited. The run goes on by itself{when}."
            return "warn", f"{limited} {run.detail}"
        case RunStatus.ESCALATED if run.reviewer == ME:
            return "info", "You are the reviewer. Read the diff, then approve or reject it."
        case RunStatus.ESCALATED:
            return "warn", f"{run.reviewer} asks: {run.detail}"
        case RunStatus.ANSWERED if awaits_agreement(run):
            return "info", "Nothing has been edited yet. Agree to the plan, or reply to change it."
        case RunStatus.REJECTED | RunStatus.FAILED:
            return "bad", run.detail
        case RunStatus.UNFINISHED:
            return "warn", run.detail
    return None
