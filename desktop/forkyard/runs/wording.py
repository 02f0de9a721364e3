"""A run's state in words, the same in the window and the terminal."""

from forkyard.runs.records import Run
from forkyard.runs.status import COMMITTED, ME, MERGEABLE, PullState, Reason, RunStatus

_REASONS = {
    Reason.NO_CHANGE: "nothing changed",
    Reason.REVIEW_REJECTED: "by the reviewer",
    Reason.UNNOTICED: "lines are unnoticed",
    Reason.TREE_CHANGED: "files changed during the gate",
    Reason.PATH_FORBIDDEN: "a path is not allowed",
    Reason.NESTED_REPOSITORY: "nested repository",
    Reason.UNREADABLE_FILES: "files cannot be read",
    Reason.UNRESOLVED_CONFLICT: "conflicts remain",
    Reason.SETUP_FAILED: "set-up",
    Reason.CHECKS_DENIED: "checks not allowed",
    Reason.SANDBOX_KEPT: "the sandbox refused something",
    Reason.AUTHOR_FAILED: "the author",
    Reason.REVIEWER_FAILED: "the reviewer",
    Reason.NO_VERDICT: "no verdict",
    Reason.TIMED_OUT: "out of time",
    Reason.OVER_BUDGET: "over budget",
    Reason.NO_PRICE: "the budget needs a price",
    Reason.RATE_LIMITED: "rate limit",
    Reason.WORKER_DIED: "worker stopped",
    Reason.FORK_MISSING: "the fork's folder is gone",
    Reason.HOST_BUSY: "for its host",
    Reason.OUT_OF_MEMORY: "out of memory",
    Reason.CONNECTION_LOST: "connection lost",
}


def summary(run: Run) -> str:
    """One short line, such as "Approved · claude → codex · +38 −6"."""
    line = " · ".join(part for part in _parts(run) if part)
    lacks_racer = run.race and run.author not in line  # Racers have the same title.
    return f"{run.author}: {line}" if lacks_racer else line


def size(run: Run) -> str:
    return f"+{run.added:,} −{run.removed:,}" if run.files and run.added is not None else ""


def checks_summary(run: Run) -> str:
    if not run.check_count:
        return "no checks"
    if not run.checks:
        return "not run"
    return f"{sum(code == 0 for _, code in run.checks)} of {run.check_count} passed"


def _parts(run: Run) -> tuple[str, ...]:
    word = run.status.capitalize()
    if run.merge_state and not run.is_active:
        return "In the merge queue", run.merge_state, size(run)
    if run.pull_state == PullState.THEIRS and run.status in (*MERGEABLE, RunStatus.REJECTED):
        return run.pull_words, word.lower(), "not sent" if run.pull_needs_you else "sent"
    if run.pull_state and run.status in MERGEABLE:
        return (run.pull_words or "Opening a pull request",)
    if run.status == RunStatus.RUNNING:
        return _step(run), f"attempt {run.attempt}" if run.attempt > 1 else ""
    if run.status in COMMITTED:
        reviewed = run.reviewer and run.status != RunStatus.ACCEPTED
        return word, f"{run.author} → {run.reviewer}" if reviewed else run.author, size(run)
    if run.reason == Reason.CANNOT_BE_DONE:
        return "Needs you", f"{run.author} cannot do it"
    if run.status == RunStatus.ESCALATED:
        asker = "review it" if run.reviewer == ME else f"{run.reviewer} has a question"
        return "Needs you", asker
    if run.status == RunStatus.ANSWERED and run.planning:
        return "Needs you", f"{run.author} has a plan"
    if run.reason == Reason.CHECKS_FAILED:
        failed = [name for name, code in run.checks if code != 0]
        if len(failed) == 1:
            return word, f"check “{failed[0]}” failed"
        return word, "checks failed" if failed else "it breaks the set-up"
    return word, _REASONS.get(run.reason, run.reason) if run.reason else run.author


def _step(run: Run) -> str:
    match run.step:
        case "author":
            return f"{'Planning' if run.planning else 'Authoring'} · {run.author}"
        case "checks" if run.check_count:
            return f"Checks {min(len(run.checks) + 1, run.check_count)} of {run.check_count}"
        case "checks" | "review":
            return f"Reviewing · {run.reviewer}"
        case "probes":
            return "Probing"
        case "terminal":
            return "With you"
        case "setup":
            return "Setting up"
    return "Forking"
