"""How a run's state is drawn and worded, wherever the window lists it."""

from collections.abc import Collection
from dataclasses import replace
from datetime import datetime

from forkyard.api.lines import Line, Look, Tone
from forkyard.api.overview import Facts
from forkyard.goals.progress import goal_summary
from forkyard.goals.records import Goal
from forkyard.goals.rules import Progress
from forkyard.reports.inbox import COUNTED_AT_MOST, InboxRow, Section, section_of
from forkyard.runs.records import Run
from forkyard.runs.status import MERGEABLE, RunStatus
from forkyard.runs.wording import size, summary
from forkyard.system.text import duration
from forkyard.usage.amounts import Cost

NEEDS_YOU: tuple[str, Tone] = ("circle-alert", "warn")
IN_REVIEW: tuple[str, Tone] = ("git-pull-request", "accent")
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


_REFUSALS = {
    "conflict": "a conflict",
    "checks_failed": "a check failed",
    "target_fails": "the target fails its checks",
    "sandbox_kept": "the sandbox refused something",
    "uncommitted": "your files are in the way",
}


def look_of(run: Run, facts: Facts) -> Look:
    if run.is_active and run.id in facts.blocked:
        return Look(*NEEDS_YOU, f"Needs you · {facts.blocked[run.id]}")
    if run.is_active and run.id in facts.paused and not run.is_with_user:
        return Look("pause", "warn", f"Paused · {run.author}")
    if run.awaits_agreement:
        return Look(*NEEDS_YOU, summary(run))
    if run.id in facts.edited and not run.is_active:
        return Look("pencil", "warn", "Edited, not checked yet")
    if run.merge_state and not run.is_active:
        return Look("git-merge", "accent", summary(run))
    if run.pull_state and run.status in MERGEABLE:
        mark = NEEDS_YOU if run.pull_needs_you else IN_REVIEW
        return Look(*mark, summary(run))
    if run.id in facts.unmergeable and run.status in MERGEABLE:
        why = facts.unmergeable[run.id].removeprefix("It ").removesuffix(".")
        return Look("triangle-alert", "warn", why[:1].upper() + why[1:])
    if run.merge_refusal and run.status in MERGEABLE:
        return Look(*NEEDS_YOU, f"Not merged · {_REFUSALS.get(run.merge_refusal, 'see why')}")
    words = summary(run)
    if run.status == RunStatus.WAITING and run.resume_at:
        words = f"Until {datetime.fromtimestamp(run.resume_at):%a %H:%M}"
        words += f" · {run.limited_backend} is rate limited" if run.limited_backend else ""
    elif run.status == RunStatus.QUEUED and run.id in facts.queue:
        words = f"Queued · no. {facts.queue.index(run.id) + 1} · {run.author}"
    elif run.status == RunStatus.RUNNING and run.step == "author" and run.id in facts.fills:
        words += f" · {facts.fills[run.id]}% full"
    return Look(*MARKS[run.status], words)


def goal_look(progress: Progress, cost: Cost | None) -> Look:
    tones: dict[Section, Tone] = {
        Section.NEEDS_YOU: "warn",
        Section.WORKING: "accent",
        Section.READY: "good",
        Section.IN_REVIEW: "accent",
    }
    words = ("Goal", goal_summary(progress), spent_of_budget(progress.goal, cost))
    return Look(
        "flag", tones.get(section_of(progress, ()), "muted"), " · ".join(filter(None, words))
    )


def spent_of_budget(goal: Goal, cost: Cost | None) -> str:
    if not cost or cost.usd is None:
        return ""
    return cost.label() + (f" of {Cost(goal.budget_usd).label()}" if goal.budget_usd else "")


def conflict_of(run: Run, facts: Facts) -> str:
    if not run.fork_id or run.status == RunStatus.MERGED:
        return ""
    return facts.conflicts.get(run.fork_id, "")


def line_of(item: InboxRow, facts: Facts, folded: Collection[str], now: float) -> Line:
    look = look_of_row(item, facts)
    if item.section:
        is_ready = item.section == Section.READY
        return Line(item.key, "heading", item.title, look, item.section in folded, is_ready)
    look = replace(look, words=" · ".join(filter(None, (item.project, look.words))))
    if not (run := item.run):
        return Line(item.key, "goal", item.title, look)
    marks: dict[tuple[str, Tone], object] = {
        ("arrow-right-left", "warn"): conflict_of(run, facts),
        ("users", "faint"): run.race,
    }
    return Line(
        item.key,
        "task" if item.goal else "run",
        item.title,
        look,
        is_unread=run.is_unread and not run.goal_id,
        age=duration(now - run.updated_at) if now - run.updated_at >= 60 else "",
        marks=tuple(mark for mark, applies in marks.items() if applies),
        is_in_conflict=run.id in facts.unmergeable and look.icon == "triangle-alert",
    )


def look_of_row(item: InboxRow, facts: Facts) -> Look:
    if item.run:
        look = look_of(item.run, facts)
        # The section says that it is approved, and the room goes to what is to be read.
        is_plain = item.run.status in MERGEABLE and look.icon == "check"
        words = size(item.run) if is_plain and item.remarks else look.words
        words = words.removeprefix("Needs you · ")
        return replace(look, words=" · ".join(filter(None, (words, item.remarks))))
    if item.goal:
        return goal_look(item.goal, item.cost)
    return Look("", "muted", counted(item.count))


def counted(count: int) -> str:
    return "999+" if count >= COUNTED_AT_MOST else str(count)
