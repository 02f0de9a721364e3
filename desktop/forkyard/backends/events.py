"""What every backend reports during a turn, whatever its protocol."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal


@dataclass(frozen=True)
class SessionStarted:
    """Comes as soon as the id is known, and again if the model or the path is learnt later."""

    session_id: str
    model: str | None = None
    transcript_path: str | None = None


@dataclass(frozen=True)
class Said:
    """Text from the agent. Pieces with one `message_id` join up, in order."""

    message_id: str
    text: str
    subagent: bool = False


ToolKind = Literal["read", "edit", "command", "search", "subagent", "other"]


@dataclass(frozen=True)
class ToolStarted:
    call_id: str
    name: str
    kind: ToolKind
    summary: str  # The command line, or the path or pattern.
    reads: tuple[str, ...] = ()  # Relative to the fork; from read tools and plain shell commands.
    subagent: bool = False
    patch: str = ""  # Of an edit: lines that start with +, - or a space.


@dataclass(frozen=True)
class ToolFinished:
    call_id: str
    output: str = ""
    failed: bool = False
    denied: bool = False
    subagent: bool = False


@dataclass(frozen=True)
class Used:
    """One request's own usage, never a running total. None means not reported.

    A later event with the same `request_id` replaces the earlier one.
    """

    request_id: str
    model: str | None
    input: int | None = None  # Without cached tokens.
    output: int | None = None
    cache_read: int | None = None
    cache_write: int | None = None
    total: int | None = None  # Only from a backend that gives one combined figure.
    approximate: bool = False
    cost_usd: float | None = None  # The backend's own figure.


@dataclass(frozen=True)
class Filled:
    """The latest request's whole input, over the window that the backend really uses."""

    tokens: int
    window: int | None


@dataclass(frozen=True)
class Compacted:
    pass


@dataclass(frozen=True)
class PermissionAsked:
    """The turn waits for Session.decide."""

    request_id: str
    tool: str
    kind: ToolKind
    detail: str  # The exact command or path.
    reason: str = ""  # In the agent's words.
    leaves_sandbox: bool = False  # The agent's own.


@dataclass(frozen=True)
class QuestionAsked:
    """If `blocking`, the turn waits for Session.answer; else answer with a later prompt."""

    request_id: str
    question: str
    options: tuple[str, ...] = ()
    blocking: bool = True


@dataclass(frozen=True)
class Notice:
    """A retry, a skipped line, or anything else that the user may want to know."""

    text: str
    lasting: bool = False  # It bears on the result, so the run gets it as a note.


TodoState = Literal["pending", "in_progress", "completed"]


@dataclass(frozen=True)
class Todo:
    text: str
    state: TodoState


@dataclass(frozen=True)
class Planned:
    """The agent's whole to-do list, each time that it changes."""

    todos: list[Todo]


@dataclass(frozen=True)
class CommandsOffered:
    """The skills and custom commands that a prompt may start with, and what each does."""

    commands: dict[str, str]


@dataclass(frozen=True)
class LimitWindow:
    name: str
    minutes: int | None
    used_percent: float | None
    resets_at: float | None


@dataclass(frozen=True)
class LimitsReported:
    """How much of a subscription is used."""

    windows: list[LimitWindow]


class FailureKind(StrEnum):
    NOT_INSTALLED = "not_installed"
    NOT_SIGNED_IN = "not_signed_in"
    RATE_LIMITED = "rate_limited"
    BILLING = "billing"  # No wait will cure it.
    OVERFLOW = "overflow"
    UNKNOWN_SESSION = "unknown_session"
    OTHER = "other"


@dataclass(frozen=True)
class Failure:
    kind: FailureKind
    message: str  # The backend's own words, then what to do.
    resets_at: float | None = None
    limited_model: str | None = None  # Part of a model's name, if the limit is for that alone.


@dataclass(frozen=True)
class TurnEnded:
    """Always the last event of a turn."""

    answer: str  # The agent's final message.
    interrupted: bool = False
    failure: Failure | None = None


AgentEvent = (
    SessionStarted
    | Said
    | ToolStarted
    | ToolFinished
    | Used
    | Filled
    | Compacted
    | PermissionAsked
    | QuestionAsked
    | Notice
    | Planned
    | CommandsOffered
    | LimitsReported
    | TurnEnded
)
