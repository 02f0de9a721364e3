"""A run's statuses and reasons, and the outcome that a step of the pipeline can end it with."""

from dataclasses import dataclass
from enum import StrEnum

ME = "me"  # As a reviewer, the user. As an author, the user's own edits in a fork.


NOTHING_CHANGED = "Nothing changed."
MOST_RESUMES = 10  # In a row, of work that was cut off. Then it waits for the user.


class RunStatus(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    WAITING = "waiting"
    ANSWERED = "answered"
    ESCALATED = "escalated"
    APPROVED = "approved"
    ACCEPTED = "accepted"
    MERGED = "merged"
    REJECTED = "rejected"
    FAILED = "failed"
    CANCELLED = "cancelled"
    UNFINISHED = "unfinished"


class Reason(StrEnum):
    """Why a run has its status. The values are stored, and are in the JSON."""

    NO_CHANGE = "no_change"
    CHECKS_FAILED = "checks_failed"
    REVIEW_REJECTED = "review_rejected"
    UNNOTICED = "unnoticed"
    CANNOT_BE_DONE = "cannot_be_done"
    TREE_CHANGED = "tree_changed"
    PATH_FORBIDDEN = "path_forbidden"
    NESTED_REPOSITORY = "nested_repository"
    UNREADABLE_FILES = "unreadable_files"
    UNRESOLVED_CONFLICT = "unresolved_conflict"
    SETUP_FAILED = "setup_failed"
    CHECKS_DENIED = "checks_denied"
    SANDBOX_KEPT = "sandbox_kept"
    AUTHOR_FAILED = "author_failed"
    REVIEWER_FAILED = "reviewer_failed"
    NO_VERDICT = "no_verdict"
    TIMED_OUT = "timed_out"
    OVER_BUDGET = "over_budget"
    NO_PRICE = "no_price"
    RATE_LIMITED = "rate_limited"
    WORKER_DIED = "worker_died"
    FORK_MISSING = "fork_missing"
    HOST_BUSY = "host_busy"
    OUT_OF_MEMORY = "out_of_memory"
    CONNECTION_LOST = "connection_lost"
    UNREADABLE = "unreadable"
    ERROR = "error"

    @classmethod
    def _missing_(cls, value: object) -> "Reason | None":
        """A stored word that is not listed stays as it is, so that its run still opens."""
        if not isinstance(value, str):
            return None
        other = str.__new__(cls, value)
        other._name_, other._value_ = "OTHER", value
        return other


class MergeState(StrEnum):
    WAITING = "waiting"
    CHECKING = "checking"
    FIXING = "fixing"  # Its author has it.
    LANDING = "landing"  # The target is being moved: too late to take it out.


class PullState(StrEnum):
    OPENING = "opening"
    OPEN = "open"
    MERGED = "merged"
    CLOSED = "closed"
    THEIRS = "theirs"  # The run reviews someone else's pull request.


ACTIVE = (RunStatus.QUEUED, RunStatus.RUNNING, RunStatus.WAITING)
MERGEABLE = (RunStatus.APPROVED, RunStatus.ACCEPTED)
COMMITTED = (*MERGEABLE, RunStatus.MERGED)
CUT_OFF = (Reason.WORKER_DIED, Reason.CONNECTION_LOST)
RESUMABLE = (RunStatus.UNFINISHED, RunStatus.CANCELLED, RunStatus.FAILED)


@dataclass(frozen=True)
class Outcome:
    status: RunStatus
    reason: Reason | None = None
    detail: str = ""
    feedback: str | None = None  # What to tell the author, if another attempt could fix it.
    limited_backend: str | None = None  # As "claude", or "claude:opus" for one model alone.
    resume_at: float | None = None


class EndedError(Exception):
    """Raised by a step to end the attempt with an outcome."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(outcome.detail)
        self.outcome = outcome


def rejected(reason: Reason, detail: str, feedback: str | None = None) -> EndedError:
    return EndedError(Outcome(RunStatus.REJECTED, reason, detail, feedback))


def failed(reason: Reason, detail: str) -> EndedError:
    return EndedError(Outcome(RunStatus.FAILED, reason, detail))
