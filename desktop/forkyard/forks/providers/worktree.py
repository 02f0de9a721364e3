"""The default provider: a linked worktree in Forkyard's data folder."""

import os
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from forkyard.forks.git.own_config import global_config_variable
from forkyard.forks.isolation.build_folders import (
    ignore_build_folders,
    isolation_folder,
    own_build_folders,
)
from forkyard.forks.providers.interface import BASIC_CAPABILITIES, Place, Progress, Provider
from forkyard.forks.records import Fork
from forkyard.forks.sandbox.hosts import guarded, own_git, private_folder, sandbox_for
from forkyard.hosts.files import Files, LocalFiles, folders_of, is_behind_link, is_link
from forkyard.hosts.git import Git
from forkyard.hosts.interface import Host
from forkyard.hosts.local import LocalHost
from forkyard.ledger.store import Ledger
from forkyard.projects.registry import Project
from forkyard.projects.settings import sandbox_settings
from forkyard.system import folders
from forkyard.system.environment import command_environment
from forkyard.system.errors import BadInputError, ForkyardError


class WorktreeProvider(Provider):
    name = "git-worktree"
    shares_files = is_durable = True

    def describe(self, source: Path) -> str:
        return "A linked worktree with the tracked files."

    def capabilities(self, source: Path) -> tuple[str, ...]:
        return BASIC_CAPABILITIES

    def place(
        self, ledger: Ledger, project: Project, fork_id: str, host: str | None, key: str
    ) -> Place:
        root = folders.forks()[0]
        if root.is_relative_to(project.path):
            raise BadInputError(
                f"Forks would be made in {root}, which is inside the project. "
                f"Set {folders.HOME_VARIABLE} to a folder outside {project.path}."
            )
        return Place(str(root / fork_id))

    def host(self, fork: Fork, tag: str) -> Host:
        env = {"FORKYARD_PORT": str(fork.port), **global_config_variable(Path(fork.path))}
        local = LocalHost(tag, Path(fork.path), fork.source, env, stands_in=True)
        local.environment |= own_build_folders(Path(fork.path), local.environment)
        if not fork.is_sandboxed:
            with suppress(BadInputError):  # A broken settings file must not block a cancel.
                if local.held_tokens:
                    return local.with_tokens(sandbox_settings(fork.project_id).env)
            return local
        # What the set-up and the dev command start is for the agents and checks too.
        return sandbox_for(fork, local, shares_servers=tag != fork.id)

    def git_host(self, fork: Fork, tag: str) -> Host:
        env = {"FORKYARD_PORT": str(fork.port), **global_config_variable(Path(fork.path))}
        # Git's credential helper may need a token, for submodules and LFS.
        local = LocalHost(tag, Path(fork.path), fork.source, env).with_tokens()
        return guarded(fork, local) if fork.is_sandboxed else local

    def furnish(self, fork: Fork, progress: Progress) -> list[str]:
        ignore_build_folders(Path(fork.path), command_environment(fork.source, Path(fork.path)))
        return []

    def gather(self, fork: Fork, keep: Callable[[str], None]) -> None:
        if fork.is_sandboxed:
            own_git(fork).bring_out(keep)

    def clear_away(self, fork: Fork) -> None:
        LocalFiles().delete(str(isolation_folder(fork.id)))
        # Its agents' sessions stay, for a reply after a restore.
        private = private_folder(fork.id)
        parts = [""] if fork.is_scratch else ["git", "homes/tools", "caches", "tmp"]
        for part in parts:
            LocalFiles().delete(str(private / part))

    def files(self, fork: Fork) -> Files:
        return LocalFiles()

    def repository(self, fork: Fork) -> Git:
        return Git(fork.source)

    def send(self, fork: Fork, object_id: str) -> None:
        """A worktree shares its source's objects."""

    def bring_home(self, fork: Fork, object_id: str) -> None:
        """A worktree shares its source's objects."""

    def copy_in(self, fork: Fork, paths: Sequence[str]) -> list[str]:
        coming = {*paths, *(folder for path in paths for folder in folders_of(path))}
        for path in paths:
            old, new = fork.source / path, Path(fork.path, path)
            if is_behind_link(fork.path, path) or os.path.lexists(new):
                continue
            new.parent.mkdir(parents=True, exist_ok=True)
            inside = Path(os.path.relpath(old.resolve(), fork.source.resolve())).as_posix()
            is_in_fork = inside[:3] != "../" and (
                inside in coming or Path(fork.path, inside).exists()
            )
            if old.is_symlink() and is_in_fork:
                new.symlink_to(os.path.relpath(Path(fork.path, inside), new.parent), old.is_dir())
            elif old.is_file():
                shutil.copy2(old, new)
            elif inside[:3] == "../":
                new.symlink_to(old.resolve(), old.is_dir())
        return []

    def check_deletable(self, fork: Fork) -> None:
        path = Path(fork.path)
        if fork.source.resolve().is_relative_to(path.resolve()):
            raise ForkyardError(
                f"{path} is the project itself, a folder that holds it, or a link to one. "
                "Forkyard never removes those."
            )
        if is_link(path) or path.resolve() not in [root / fork.id for root in folders.forks()]:
            raise not_ours(fork)


def is_worktree(folder: Path) -> bool:
    """Whether it is a worktree, as in .claude/worktrees. Its files are not the project's."""
    link = folder / ".git"
    return link.is_file() and b"/worktrees/" in link.read_bytes()[:4096]


def not_ours(fork: Fork) -> ForkyardError:
    return ForkyardError(
        f"{fork.path} is not the folder that Forkyard created for this fork, so it is left alone. "
        f"If it only lost its link to the repository, run `forkyard forks restore {fork.id}`. "
        "Otherwise move it away, then try again."
    )
