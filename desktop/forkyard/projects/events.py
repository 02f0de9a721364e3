"""What happens to a project. The subject is its id."""

from typing import ClassVar

from sqlalchemy import Connection, delete, insert, update

from forkyard.ledger.envelope import Envelope
from forkyard.ledger.events import Event
from forkyard.projects.tables import projects


class ProjectEvent(Event):
    """Anything that happens to a project."""


class ProjectAdded(ProjectEvent):
    kind: ClassVar[str] = "project.added"
    path: str
    org: str
    name: str

    def project(self, db: Connection, envelope: Envelope) -> None:
        row = {"id": envelope.subject, "added_at": envelope.at, **self.model_dump()}
        db.execute(insert(projects).values(row))


class ProjectMoved(ProjectEvent):
    kind: ClassVar[str] = "project.moved"
    path: str

    def project(self, db: Connection, envelope: Envelope) -> None:
        db.execute(update(projects).where(projects.c.id == envelope.subject).values(path=self.path))


class ProjectForgotten(ProjectEvent):
    kind: ClassVar[str] = "project.forgotten"

    def project(self, db: Connection, envelope: Envelope) -> None:
        db.execute(delete(projects).where(projects.c.id == envelope.subject))


class CommandsTrusted(ProjectEvent):
    kind: ClassVar[str] = "project.trusted"
    commands: list[str]
    digest: str

    def project(self, db: Connection, envelope: Envelope) -> None:
        this = projects.c.id == envelope.subject
        db.execute(update(projects).where(this).values(trusted_digest=self.digest))
