"""Reading and editing the settings files, and trying the backends and hosts that they name."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from forkyard.api.requests import request
from forkyard.backends.interface import Readiness
from forkyard.backends.registry import backend_names, probe_all
from forkyard.forks.providers.registry import provider_names
from forkyard.forks.providers.remote_check import check_connection
from forkyard.hosts.local import LocalHost
from forkyard.projects.permissions import permissions_of
from forkyard.projects.registry import Project
from forkyard.projects.settings import private_file, project_settings, repository_file
from forkyard.runs.status import ME
from forkyard.settings.files import edit_file, layered, read_values, usable_settings, user_settings
from forkyard.settings.schema import HostSettings, Permissions, Settings
from forkyard.settings.toml_text import Values, user_file
from forkyard.system.environment import forget_login_shell
from forkyard.system.errors import BadInputError

USER, REPOSITORY, PRIVATE = range(3)
Changes = dict[tuple[str, ...], object]  # By key. None deletes one.


@dataclass(frozen=True)
class Layer:
    depth: int
    file: Path
    values: Values
    inherited: Values  # What applies where this file is silent.
    overridden: Values  # What the project's later files set.
    suggestions: dict[str, list[str]]  # By key.


user = request(user_settings)
of_project = request(project_settings)
usable = request(usable_settings)


@request
def layer(project: Project | None, depth: int) -> Layer:
    files = _files(project)
    values = [read_values(file) for file in files[: depth + 1]]
    settings = layered(*values)
    backends = backend_names(settings)
    suggestions = {
        "author": backends,
        "backend": backends,
        "reviewer": [*backends, ME],
        "provider": provider_names(),
        "host": list(settings.hosts),
    }
    inherited = layered(*values[:-1]).model_dump(by_alias=True)
    return Layer(
        depth, files[depth], values[-1], inherited, _set_in(files[depth + 1 :]), suggestions
    )


@request
def first_broken(project: Project | None) -> Path:
    for file in _files(project):
        try:
            read_values(file)
        except BadInputError:
            return file
    return user_file()


@request
def edit(project: Project | None, edits: Mapping[int, Changes]) -> None:
    """Each file's changes, by its depth."""
    for depth, changes in edits.items():
        if changes:
            edit_file(_files(project)[depth], changes)


@request
def readiness(settings: Settings, *, afresh: bool = False) -> list[Readiness]:
    """Slow, as it starts each backend's program."""
    if afresh:
        forget_login_shell()
    return probe_all(settings, LocalHost())


@request
def try_host(name: str, values: Values) -> str:
    try:
        host = HostSettings.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        key = first["loc"][0] if first["loc"] else first["msg"]
        raise BadInputError(f"Fill in a valid {key} first.") from None
    return check_connection(name, host, usable_settings())


@request
def permissions(project: Project) -> Permissions:
    return permissions_of(project_settings(project))


def _files(project: Project | None) -> list[Path]:
    """The settings files. Each wins over those before it."""
    return [user_file(), *([repository_file(project), private_file(project)] if project else [])]


def _set_in(files: list[Path]) -> Values:
    try:
        return layered(*map(read_values, files)).model_dump(by_alias=True, exclude_unset=True)
    except BadInputError:  # Its own tab says what is wrong.
        return {}
