"""The default provider: a linked worktree in Forkyard's data folder."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from forkyard.forks.providers.interface import BASIC_CAPABILITIES, Place, Provider
from forkyard.forks.records import Fork
from forkyard.hosts.files import Files, LocalFiles, is_behind_link, is_link
from forkyard.hosts.git import Git
from forkyard.hosts.interface import Host
from forkyard.hosts.local import LocalHost
from forkyard.ledger.store import Ledger
from forkyard.projects.registry import Project
from forkyard.system import folders
from forkyard.system.errors import BadInputError, ForkyardError


class WorktreeProvider(Provider):
    name = "git-worktree"
    shares_files = is_durable = True

    def describe(self, source: Path) -> str:
        return "A linked worktree with the tracked files."

    def capabilities(self, source: Path) -> tuple[str, ...]:
        return BASIC_CAPABILITIES

    def place(self, ledger: Ledger, project: Project, fork_id: str, host: str | None) -> Place:
        root = folders.data("forks").resolve()
        if root.is_relative_to(project.path):
            raise BadInputError(
                f"Forks would be made in {root}, which is inside the project. "
                f"Set {folders.HOME_VARIABLE} to a folder outside {project.path}."
            )
        return Place(str(root / fork_id))

    def host(self, fork: Fork, tag: str) -> Host:
        return LocalHost(tag, Path(fork.path), fork.source, {"FORKYARD_PORT": str(fork.port)})

    def files(self, fork: Fork) -> Files:
        return LocalFiles()

    def repository(self, fork: Fork) -> Git:
        return Git(fork.source)

    def send(self, fork: Fork, object_id: str) -> None:
        """A worktree shares its source's objects."""

    def bring_home(self, fork: Fork, object_id: str) -> None:
        """A worktree shares its source's objects."""

    def copy_in(self, fork: Fork, paths: Sequence[str]) -> list[str]:
        for path in paths:
            target = Path(fork.path, path)
            if not is_behind_link(fork.path, path) and not os.path.lexists(target):
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(fork.source / path, target)
        return []

    def check_deletable(self, fork: Fork) -> None:
        path = Path(fork.path)
        if fork.source.resolve().is_relative_to(path.resolve()):
            raise ForkyardError(
                f"{path} is the project itself, a folder that holds it, or a link to one. "
                "Forkyard never removes those."
            )
        if is_link(path) or path.resolve() != folders.data("forks").resolve() / fork.id:
            raise not_ours(fork)


def not_ours(fork: Fork) -> ForkyardError:
    return ForkyardError(
        f"{fork.path} is not the folder that Forkyard created for this fork, so it is left alone. "
        "Move it away, then try again."
    )
