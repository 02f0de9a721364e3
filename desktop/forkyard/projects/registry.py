"""The projects that the ledger knows."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Row, select

from forkyard.hosts.git import Git
from forkyard.projects.tables import projects
from forkyard.system.errors import BadInputError, ForkyardError


@dataclass(frozen=True)
class Project:
    id: str
    path: Path
    org: str
    name: str

    def git(self) -> Git:
        if not (self.path / ".git").exists():
            raise ForkyardError(
                f'The project "{self.name}" is no longer at {self.path}. If it was moved, run '
                f"`forkyard projects move {self.id} NEW_FOLDER`."
            )
        return Git(self.path)


def get_project(db: Connection, project_id: str) -> Project:
    if not (row := db.execute(select(projects).where(projects.c.id == project_id)).first()):
        raise BadInputError(f'There is no project "{project_id}". See `forkyard projects`.')
    return _project(row)


def project_at(db: Connection, root: Path) -> Project | None:
    row = db.execute(select(projects).where(projects.c.path == str(root))).first()
    return _project(row) if row else None


def list_projects(db: Connection) -> list[Project]:
    return [_project(row) for row in db.execute(select(projects).order_by(projects.c.name))]


def _project(row: Row[*tuple[Any, ...]]) -> Project:
    return Project(row.id, Path(row.path), row.org, row.name)
