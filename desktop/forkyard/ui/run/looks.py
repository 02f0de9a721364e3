"""How a run's state is drawn and worded, wherever the window lists it."""

from dataclasses import dataclass

from forkyard.runs.records import Run
from forkyard.runs.status import RunStatus
from forkyard.runs.wording import summary
from forkyard.ui.overview import Facts
from forkyard.ui.theme import Tone

NEEDS_YOU: tuple[str, Tone] = ("circle-alert", "warn")
MARKS: dict[RunStatus, tuple[str, Tone]] = {
    RunStatus.QUEUED: ("clock", "muted"),
    RunStatus.RUNNING: ("contrast", "accent"),
    RunStatus.WAITING: ("clock", "warn"),
    RunStatus.ANSWERED: ("message-square", "accent"),
    RunStatus.ESCALATED: NEEDS_YOU,
    RunStatus.APPROVED: ("check", "good"),
    RunStatus.ACCEPTED: ("check", "warn"),
    RunStatus.MERGED: ("git-merge", "good"),
    RunStatus.REJECTED: ("x", "bad"),
    RunStatus.FAILED: ("circle-x", "bad"),
    RunStatus.CANCELLED: ("ban", "muted"),
    RunStatus.UNFINISHED: ("circle", "muted"),
}


@dataclass(frozen=True)
class Look:
    icon: str
    tone: Tone
    words: str


def look_of(run: Run, facts: Facts) -> Look:
    if run.is_active and run.id in facts.blocked:
        return Look(*NEEDS_YOU, f"Needs you · {facts.blocked[run.id]}")
    if run.is_active and run.id in facts.paused:
        return Look("pause", "warn", f"Paused · {run.author}")
    if awaits_agreement(run):
        return Look(*NEEDS_YOU, summary(run))
    words = summary(run)
    if run.status == RunStatus.QUEUED and run.id in facts.queue:
        words = f"Queued · no. {facts.queue.index(run.id) + 1} · {run.author}"
    elif run.status == RunStatus.RUNNING and run.step == "author" and run.id in facts.fills:
        words += f" · {facts.fills[run.id]}% full"
    return Look(*MARKS[run.status], words)


def awaits_agreement(run: Run) -> bool:
    return run.status == RunStatus.ANSWERED and run.planning


def conflict_of(run: Run, facts: Facts) -> str:
    if not run.fork_id or run.status == RunStatus.MERGED:
        return ""
    return facts.conflicts.get(run.fork_id, "")
