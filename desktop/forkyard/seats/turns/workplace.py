"""Where a seat's agent works, and the session that is open there."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from forkyard.backends.interface import Backend, Session
from forkyard.hosts.interface import Host
from forkyard.seats.records import Seat


@dataclass(frozen=True)
class Workplace:
    host: Host
    cwd: str
    facts: Callable[[], dict[str, str]] = dict  # Sections of the brief, by title. It may block.
    reminder: str = ""  # Goes with the task, and with each message from the gate.


@dataclass
class LiveSession:
    """A backend's session, and what it has reported so far."""

    backend: Backend
    session: Session
    at_percent: int
    shares_files: bool
    id: str | None = None
    asked_model: str | None = None  # Perhaps an alias of `model`.
    effort: str | None = None
    seated: bool = False  # The ledger has it as the occupant.
    model: str | None = None
    transcript_path: str | None = None
    tokens: int | None = None
    window: int | None = None
    starting_tokens: int | None = None
    compacted: bool = False

    def is_outdated(self, seat: Seat) -> bool:
        """Whether the user has chosen another model or effort since it was opened."""
        return (self.asked_model, self.effort) != (seat.model, seat.effort)

    @property
    def transcript(self) -> Path | None:
        """The transcript, if it is on this machine."""
        return Path(self.transcript_path) if self.transcript_path and self.shares_files else None
