"""A run's statuses, and the outcome that a step of the pipeline can end it with."""

from dataclasses import dataclass
from enum import StrEnum

ME = "me"  # As a reviewer, the user. As an author, the user's own edits in a fork.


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


ACTIVE = (RunStatus.QUEUED, RunStatus.RUNNING, RunStatus.WAITING)
MERGEABLE = (RunStatus.APPROVED, RunStatus.ACCEPTED)
COMMITTED = (*MERGEABLE, RunStatus.MERGED)
RESUMABLE = (RunStatus.UNFINISHED, RunStatus.CANCELLED, RunStatus.FAILED)


@dataclass(frozen=True)
class Outcome:
    status: RunStatus
    reason: str | None = None
    detail: str = ""
    feedback: str | None = None  # What to tell the author, if another attempt could mend it.
    limited_backend: str | None = None
    resume_at: float | None = None


class EndedError(Exception):
    """Raised by a step to end the attempt with an outcome."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(outcome.detail)
        self.outcome = outcome


def rejected(reason: str, detail: str, feedback: str | None = None) -> EndedError:
    return EndedError(Outcome(RunStatus.REJECTED, reason, detail, feedback))


def failed(reason: str, detail: str) -> EndedError:
    return EndedError(Outcome(RunStatus.FAILED, reason, detail))
