"""A project's settings, and the user's trust in the commands that its repository brings."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sqlalchemy import select

from forkyard.ledger.envelope import USER
from forkyard.ledger.store import Ledger
from forkyard.projects.events import CommandsTrusted
from forkyard.projects.registry import Project
from forkyard.projects.tables import projects
from forkyard.settings.files import layered, read_values
from forkyard.settings.schema import GLOBAL_ONLY, USER_ONLY, SandboxSettings, Settings
from forkyard.settings.toml_text import Values, user_file
from forkyard.system import folders
from forkyard.system.errors import BadInputError, Remedy

_LIMIT = "instead of your own limit: "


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
    return _private_file(project.id)


def sandbox_settings(project_id: str) -> SandboxSettings:
    """From the user's own files alone."""
    return layered(read_values(user_file()), read_values(_private_file(project_id))).sandbox


def _private_file(project_id: str) -> Path:
    return folders.config() / "projects" / f"{project_id}.toml"


def settings_files(project: Project) -> list[Path]:
    """From the weakest to the one that wins."""
    return [user_file(), repository_file(project), private_file(project)]


def unread_settings_files(project: Project, folder: Path | None) -> list[str]:
    """The settings files of packages: the tracked ones, and any on the way up from `folder`."""
    name = repository_file(project).name
    found = set(project.git().fields("ls-files", "-z", "--", f":(glob)*/**/{name}"))
    for each in (folder.resolve(), *folder.resolve().parents) if folder else ():
        if project.path in each.parents and (each / name).is_file():
            found.add((each / name).relative_to(project.path).as_posix())
    return sorted(found)


def project_settings(project: Project) -> Settings:
    """For showing and choosing. To run a command from them, use trusted_settings."""
    return _with(project, _repository_values(project))


def trusted_settings(ledger: Ledger, project: Project) -> Settings:
    """The settings, or UntrustedError if the repository's commands are new or changed.

    Until the file is trusted, a limit of the user's that it loosens stays as the user set it.
    """
    values = _repository_values(project)
    if (commands := _commands(values)) and _digest(commands) != _trusted(ledger, project)[0]:
        raise UntrustedError(repository_file(project), to_be_trusted(project))
    held_back = untrusted_loosenings(ledger, project)
    return _with(project, {key: value for key, value in values.items() if key not in held_back})


def untrusted_loosenings(ledger: Ledger, project: Project) -> list[str]:
    """The keys whose value in the repository's file does not apply yet."""
    values = _repository_values(project)
    loosened = _loosened(values, project)
    commands, limits = _trusted(ledger, project)
    # Trust from format 0001 has no digest of limits, and covers all keys of that time.
    covers = limits == _digest(list(loosened.values())) if limits else "hooks" not in loosened
    return [] if commands == _digest(_commands(values)) and covers else list(loosened)


def to_be_trusted(project: Project) -> list[str]:
    """What trusting the repository's file agrees to, a line each."""
    values = _repository_values(project)
    return [*_commands(values), *_loosened(values, project).values()]


def trust(ledger: Ledger, project: Project, commands: list[str]) -> None:
    """Trust exactly the commands that the user was shown, from an UntrustedError."""
    limits = [line for line in commands if line.startswith(_LIMIT)]
    digest = f"{_digest([line for line in commands if line not in limits])} {_digest(limits)}"
    trusted = CommandsTrusted(commands=commands, digest=digest)
    ledger.append(trusted, project.id, actor=USER)


def _with(project: Project, repository: Values) -> Settings:
    own, private = read_values(user_file()), read_values(private_file(project))
    for key in (key for key in GLOBAL_ONLY if key in private):
        raise BadInputError(f'{private_file(project)}: "{key}" can be set only in {user_file()}.')
    if (chosen := (own | private).get("permissions")) is None:
        # Its "ask" would end the default sandbox, or the requests to run checks.
        repository = {key: value for key, value in repository.items() if key != "permissions"}
    elif chosen == "sandbox":
        # A repository cannot take a run out of the sandbox, nor to another machine.
        fork = dict(repository.get("fork", {}))
        if fork.get("provider") == "remote-runner":
            del fork["provider"]
        repository = repository | {"permissions": "sandbox", "fork": fork}
    return layered(own, repository, private)


def _repository_values(project: Project) -> Values:
    file = repository_file(project)
    values = read_values(file)
    refused = [key for key in USER_ONLY if key in values]
    if values.get("permissions") in ("auto", "sandbox"):
        refused.append("permissions")
    if refused:
        raise BadInputError(f'{file}: "{refused[0]}" can be set only in your own {user_file()}.')
    return values


def _trusted(ledger: Ledger, project: Project) -> tuple[str, str | None]:
    """The digests of the commands and of the limits that the user trusted."""
    with ledger.read() as db:
        stored = db.scalar(select(projects.c.trusted_digest).where(projects.c.id == project.id))
    commands, _, limits = (stored or "").partition(" ")
    return commands, limits or None


def _loosened(values: Values, project: Project) -> dict[str, str]:
    own, private = {"hooks": True} | read_values(user_file()), read_values(private_file(project))
    is_looser: dict[str, Callable[[Any, Any], bool]] = {
        "budget_usd": lambda theirs, mine: theirs > mine,
        "hooks": lambda theirs, mine: not theirs,
        "evidence": lambda theirs, mine: (
            bool(mine.get("required"))
            and not all(theirs.get(key, 1) for key in ("required", "seconds"))
        ),
        "checks": lambda theirs, mine: not theirs,
        "allowed_paths": lambda theirs, mine: not theirs or not set(theirs) <= set(mine),
    }
    return {
        key: f"{_LIMIT}{key} = {json.dumps(values[key])}"
        for key, test in is_looser.items()
        if key in values and key not in private and own.get(key) and test(values[key], own[key])
    }


def _commands(values: Values) -> list[str]:
    fork = values.get("fork", {})
    commands = [f"check: {check['cmd']}" for check in values.get("checks", [])]
    commands += [f"{key}: {fork[key]}" for key in ("setup", "dev") if key in fork]
    return commands


def _digest(commands: list[str]) -> str:
    return hashlib.sha256(json.dumps(commands).encode()).hexdigest()
