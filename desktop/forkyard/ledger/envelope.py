"""What the ledger knows of any event: when, who and about what."""

from dataclasses import dataclass

USER = "user"
FORKYARD = "forkyard"


@dataclass(frozen=True)
class Envelope:
    seq: int
    at: float  # Seconds since the epoch, as is every time in the database.
    kind: str
    actor: str  # "user", "forkyard" or "agent:<name>".
    subject: str  # The id of the run, seat, fork, agent or project that it is about.
    session: str | None
