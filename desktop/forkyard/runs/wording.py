"""A run's state in words, the same in the window and the terminal."""

from forkyard.runs.records import Run
from forkyard.runs.status import COMMITTED, ME, RunStatus

_REASONS = {
    "no_change": "nothing changed",
    "review_rejected": "by the reviewer",
    "tree_changed": "files changed during the gate",
    "path_forbidden": "a path is not allowed",
    "nested_repository": "nested repository",
    "unresolved_conflict": "conflicts remain",
    "setup_failed": "set-up",
    "author_failed": "the author",
    "reviewer_failed": "the reviewer",
    "no_verdict": "no verdict",
    "timed_out": "out of time",
    "over_budget": "over budget",
    "rate_limited": "rate limit",
    "worker_died": "worker stopped",
    "fork_missing": "the fork's folder is gone",
    "connection_lost": "connection lost",
}


def summary(run: Run) -> str:
    """One short line, such as "Approved · claude → codex · +38 −6"."""
    return " · ".join(part for part in _parts(run) if part)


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
    if run.status == RunStatus.RUNNING:
        return _step(run), f"attempt {run.attempt}" if run.attempt > 1 else ""
    if run.status in COMMITTED:
        reviewed = run.reviewer and run.status != RunStatus.ACCEPTED
        return word, f"{run.author} → {run.reviewer}" if reviewed else run.author, size(run)
    if run.status == RunStatus.ESCALATED:
        asker = "review it" if run.reviewer == ME else f"{run.reviewer} has a question"
        return "Needs you", asker
    if run.status == RunStatus.ANSWERED and run.planning:
        return "Needs you", f"{run.author} has a plan"
    if run.reason == "checks_failed":
        failed = [name for name, code in run.checks if code != 0]
        return word, f"check “{failed[0]}” failed" if len(failed) == 1 else "checks failed"
    return word, _REASONS.get(
        run.reason, run.reason.replace("_", " ")
    ) if run.reason else run.author


def _step(run: Run) -> str:
    match run.step:
        case "author":
            return f"{'Planning' if run.planning else 'Authoring'} · {run.author}"
        case "checks" if run.check_count:
            return f"Checks {min(len(run.checks) + 1, run.check_count)} of {run.check_count}"
        case "checks" | "review":
            return f"Reviewing · {run.reviewer}"
        case "setup":
            return "Setting up"
    return "Forking"
