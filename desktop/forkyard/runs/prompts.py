"""What Forkyard itself says to an author."""

from collections.abc import Mapping, Sequence

from forkyard.hosts.logged_command import log_excerpt
from forkyard.runs.events import Reviewed
from forkyard.runs.history import CheckRun

PLAN_FIRST = (
    "Do not change any file yet. Read what you need, then propose a plan for this task. "
    "You will be able to edit once the user agrees."
)
FILES_CHANGED = (
    "Since your last turn, the user has edited or reverted files. Read them before you edit."
)
PLAN_AGREED = "The user agrees to the plan. You can edit files now: carry it out."
_FAILS_ON_BASE = (
    ". It also fails on the base commit, without your change. Fix that if it is part of your "
    "task; if it is not, say so."
)


def about_failed_checks(checks: Sequence[CheckRun], on_base: Sequence[CheckRun] = ()) -> str:
    """`on_base` are those that fail without the change too."""
    parts = ["Your change failed the project's checks. Fix the cause; do not weaken the checks."]
    for check in checks:
        result = result_of(check) + (_FAILS_ON_BASE if check in on_base else "")
        if check.finished and check.finished.failed_tests:
            result += "\nFailed tests:" + "".join(f"\n- {n}" for n in check.finished.failed_tests)
        parts.append(f"Check: {check.started.cmd}\nResult: {result}\n{log_excerpt(check.log)}")
    return "\n\n".join(parts)


def about_failed_set_up(failure: str) -> str:
    return f"The project's set-up fails with your change, and not without. Fix that.\n\n{failure}"


def result_of(check: CheckRun) -> str:
    if check.finished is None:
        return "did not finish"
    if check.finished.exit_code is None:
        return f"ran out of time after {check.finished.seconds:.0f} seconds"
    return "passed" if check.passed else f"failed with exit status {check.finished.exit_code}"


def about_rejection(review: Reviewed) -> str:
    lines = [f"A reviewer rejected your change: {review.reason}"]
    lines += [f"- {found.place} ({found.severity}) {found.text}" for found in review.findings]
    return "\n".join([*lines, "Revise the change."])


def about_conflicts(target: str, paths: Sequence[str]) -> str:
    listed = "".join(f"\n- {path}" for path in paths)
    return (
        f"The branch {target} was merged into your files, and these conflict:{listed}\n"
        "Resolve each conflict so that both sides' intent is kept, and remove the markers."
    )


def about_failed_merge(target: str, failure: str) -> str:
    return (
        f"Your change was to be merged into {target}, but fails on top of it in a clean copy. "
        f"Your files now include {target}. Fix the cause; do not weaken the checks.\n\n{failure}"
    )


def about_forked_conversation(recap: str, prompt: str) -> str:
    return (
        "You are continuing an earlier conversation. The files are as it left them.\n\n"
        f"{recap}\n\nThe user's new message:\n\n{prompt}"
    )


def about_discards(discarded: Sequence[str]) -> str:
    listed = "".join(f"\n- {each}" for each in discarded)
    return f"The user discarded these parts of your change. Do not put them back unasked:{listed}"


def about_lost_host(when: str, requests: Sequence[str]) -> str:
    again = "".join(f"\n\n{text}" for text in requests)
    return (
        f"Your machine was lost. Your files and your memory are as they were at {when}, so "
        f"check what is there. You were working on this:{again}"
    )


def about_task(task: str, goal: str, reports: Mapping[str, str]) -> str:
    parts = [
        task,
        "## The goal\nThe task above is one part of this goal. Other tasks do the rest, so do "
        f"only that one.\n\n{goal}",
        *(f"## Reported by the earlier task “{name}”\n{text}" for name, text in reports.items()),
    ]
    return "\n\n".join(parts)


def about_whole_goal(goal: str, skipped: Sequence[str]) -> str:
    note = f"\n\nThe user chose to skip these parts: {', '.join(skipped)}."
    return goal + (note if skipped else "")
