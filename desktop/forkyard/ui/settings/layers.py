"""The settings files that the dialog edits, each with what lies below and above it."""

from dataclasses import dataclass
from pathlib import Path

from forkyard.backends.registry import backend_names
from forkyard.forks.providers.registry import provider_names
from forkyard.projects.registry import Project
from forkyard.projects.settings import private_file, repository_file
from forkyard.runs.status import ME
from forkyard.settings.files import layered, read_values
from forkyard.settings.toml_text import Values, user_file
from forkyard.system.errors import BadInputError

USER, REPOSITORY, PRIVATE = range(3)


@dataclass(frozen=True)
class Layer:
    depth: int
    file: Path
    values: Values
    inherited: Values  # What applies where this file is silent.
    overridden: Values  # What the project's later files set.
    suggestions: dict[str, list[str]]  # By key.


def read_layer(project: Project | None, depth: int) -> Layer:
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


def first_broken(project: Project | None) -> Path:
    for file in _files(project):
        try:
            read_values(file)
        except BadInputError:
            return file
    return user_file()


def _files(project: Project | None) -> list[Path]:
    """Each wins over those before it."""
    return [user_file(), *([repository_file(project), private_file(project)] if project else [])]


def _set_in(files: list[Path]) -> Values:
    try:
        return layered(*map(read_values, files)).model_dump(by_alias=True, exclude_unset=True)
    except BadInputError:  # Its own tab says what is wrong.
        return {}
