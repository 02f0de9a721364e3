"""Going back to an earlier point of a run, and the files that this needs."""

from typing import ClassVar

from sqlalchemy import Connection, update

from forkyard.ledger.envelope import Envelope
from forkyard.ledger.events import Record
from forkyard.ledger.queries import Spans
from forkyard.runs.events import RunEnded, RunEvent, RunFrozen
from forkyard.runs.tables import run_plans, runs


class Files(Record):
    tree: str
    base_commit: str
    head: str | None = None  # None if it is the base.


class SessionPoint(Record):
    """A backend's session, as far as its transcript went at one moment."""

    backend: str
    id: str
    transcript_path: str | None
    size: int | None = None  # None for all of it.


class TurnBegan(RunEvent):
    """The fork as the author found it, with any edits of the user's."""

    kind: ClassVar[str] = "run.turn_began"
    files: Files


class RunRewound(RunEvent):
    """The conversation has gone back. The run's next worker takes its files there too."""

    kind: ClassVar[str] = "run.rewound"
    dropped: Spans  # All that no longer counts, also from earlier rewinds.
    task: str
    planning: bool
    files: Files | None = None  # None leaves them as they are.
    session: SessionPoint | None = None  # None if the conversation must be retold.
    returns_to: int | None = None  # The earlier rewind whose dropped version comes back.
    # How the run stood before, for a return.
    left_outcome: RunEnded
    left_session: SessionPoint | None = None

    def project(self, db: Connection, envelope: Envelope) -> None:
        unknown = dict.fromkeys(("tree", "commit", "files", "added", "removed"))
        row = update(runs).where(runs.c.id == envelope.subject)
        db.execute(row.values(**unknown, checks="[]", planning=self.planning))
        db.execute(
            update(run_plans).where(run_plans.c.id == envelope.subject).values(prompt=self.task)
        )


class FilesLeft(RunEvent):
    """The dropped version's files. Recorded before the rewind writes any."""

    kind: ClassVar[str] = "run.files_left"
    files: Files


class FilesRewound(RunEvent):
    """The rewind is complete. The rest is the latest of what was kept."""

    kind: ClassVar[str] = "run.files_rewound"
    base_commit: str
    frozen: RunFrozen | None = None
    commit: str | None = None
    branch: str | None = None

    def project(self, db: Connection, envelope: Envelope) -> None:
        row = update(runs).where(runs.c.id == envelope.subject)
        branch = self.branch or runs.c.branch
        db.execute(row.values(base_commit=self.base_commit, commit=self.commit, branch=branch))
        if self.frozen:
            self.frozen.project(db, envelope)
