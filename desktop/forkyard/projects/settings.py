"""A project's settings, and the user's trust in the commands that its repository brings."""

import hashlib
import json
from pathlib import Path

from sqlalchemy import select

from forkyard.ledger.envelope import USER
from forkyard.ledger.store import Ledger
from forkyard.projects.events import CommandsTrusted
from forkyard.projects.registry import Project
from forkyard.projects.tables import projects
from forkyard.settings.files import layered, read_values
from forkyard.settings.schema import USER_ONLY, Settings
from forkyard.settings.toml_text import Values, user_file
from forkyard.system import folders
from forkyard.system.errors import BadInputError, Remedy


class UntrustedError(BadInputError):
    def __init__(self, file: Path, commands: list[str]) -> None:
        listed = "".join(f"\n  {command}" for command in commands)
        super().__init__(
            f"{file} has commands that you have not trusted:{listed}", remedies=[Remedy.TRUST]
        )
        self.file, self.commands = file, commands


def repository_file(project: Project) -> Path:
    return project.path / ".forkyard.toml"


def private_file(project: Project) -> Path:
    """The user's own settings for one project, kept outside its repository."""
    return folders.config() / "projects" / f"{project.id}.toml"


def settings_files(project: Project) -> list[Path]:
    """From the weakest to the one that wins."""
    return [user_file(), repository_file(project), private_file(project)]


def project_settings(project: Project) -> Settings:
    """For showing and choosing. To run a command from them, use trusted_settings."""
    return _with(project, _repository_values(project))


def trusted_settings(ledger: Ledger, project: Project) -> Settings:
    """The settings, or UntrustedError if the repository's commands are new or changed."""
    values = _repository_values(project)
    if commands := _commands(values):
        with ledger.read() as db:
            digest = db.scalar(select(projects.c.trusted_digest).where(projects.c.id == project.id))
        if digest != _digest(commands):
            raise UntrustedError(repository_file(project), commands)
    return _with(project, values)


def trust(ledger: Ledger, project: Project, commands: list[str]) -> None:
    """Trust exactly the commands that the user was shown, from an UntrustedError."""
    trusted = CommandsTrusted(commands=commands, digest=_digest(commands))
    ledger.append(trusted, project.id, actor=USER)


def _with(project: Project, repository: Values) -> Settings:
    return layered(read_values(user_file()), repository, read_values(private_file(project)))


def _repository_values(project: Project) -> Values:
    file = repository_file(project)
    values = read_values(file)
    refused = [key for key in USER_ONLY if key in values]
    if values.get("permissions") == "auto":
        refused.append("permissions")
    if refused:
        raise BadInputError(f'{file}: "{refused[0]}" can be set only in your own {user_file()}.')
    return values


def _commands(values: Values) -> list[str]:
    fork = values.get("fork", {})
    commands = [f"check: {check['cmd']}" for check in values.get("checks", [])]
    commands += [f"{key}: {fork[key]}" for key in ("setup", "dev") if key in fork]
    return commands


def _digest(commands: list[str]) -> str:
    return hashlib.sha256(json.dumps(commands).encode()).hexdigest()
