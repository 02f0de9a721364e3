"""A linked worktree that also has the source's ignored files, so it needs no install or build."""

import os
import stat
import time
from collections.abc import Iterator
from pathlib import Path

from forkyard.forks.git.checkout import Checkout
from forkyard.forks.providers.cloning import can_clone, clone_or_copy
from forkyard.forks.providers.interface import BASIC_CAPABILITIES, Progress
from forkyard.forks.providers.worktree import WorktreeProvider, is_worktree
from forkyard.forks.records import Fork
from forkyard.hosts.files import LocalFiles, is_behind_link, mode_of
from forkyard.hosts.git import Git
from forkyard.system import folders
from forkyard.system.text import byte_size, listing, plural
from forkyard.system.windows.paths import extended

# Of the folders that hold the source's path.
_ENVIRONMENT_SIGNS = ("pyvenv.cfg", "conda-meta", "CMakeCache.txt")


class CopyOnWriteProvider(WorktreeProvider):
    name = "copy-on-write"

    def describe(self, source: Path) -> str:
        how = "clones of" if _clones(source) else "full copies (this disk cannot clone) of"
        return f"A linked worktree, with {how} ignored files such as node_modules."

    def capabilities(self, source: Path) -> tuple[str, ...]:
        return (*BASIC_CAPABILITIES, "copy_on_write") if _clones(source) else BASIC_CAPABILITIES

    def furnish(self, fork: Fork, progress: Progress) -> list[str]:
        progress("Listing ignored files")
        git = Git(fork.path)
        untracked = ("ls-files", "-z", "--others", "--exclude-standard")
        own = set(git.fields(*untracked))
        copier = _Copier(fork.source, Path(fork.path), progress)
        copier.bring(Checkout(Git(fork.source), LocalFiles()).ignored())
        # The fork's commit may ignore less than the source does. Those files would be changes.
        for path in set(git.fields(*untracked)) - own:
            LocalFiles().delete(f"{fork.path}/{path}")
        return [*super().furnish(fork, progress), *copier.warnings()]


def _clones(source: Path) -> bool:
    link = source / ".git"
    return can_clone(link / "HEAD" if link.is_dir() else link, folders.forks()[0])


class _Copier:
    def __init__(self, source: Path, target: Path, progress: Progress) -> None:
        self._source, self._target, self._progress = source, target, progress
        self._environments: set[str] = set()
        self._unreadable: list[str] = []
        self._copied_files = self._copied_bytes = 0

    def bring(self, ignored: list[str]) -> None:
        found = list(self._walk([path.rstrip("/") for path in ignored]))
        verb, reported = "Cloning" if _clones(self._source) else "Copying", 0.0
        for done, (path, mode) in enumerate(found):
            if time.monotonic() - reported > 0.1:
                self._progress(f"{verb} ignored files: {done:,} of {len(found):,}")
                reported = time.monotonic()
            try:
                self._bring_one(path, mode)
            except (FileNotFoundError, PermissionError):
                self._unreadable.append(path)

    def warnings(self) -> list[str]:
        found = []
        if self._copied_files:
            amount = (
                f"{plural(self._copied_files, 'ignored file')}, {byte_size(self._copied_bytes)}"
            )
            found.append(f"This disk cannot clone, so these were copied: {amount}.")
        if self._environments:
            names = listing(sorted(self._environments))
            found.append(
                f"Left out environments and builds that point back at the source: {names}."
            )
        if self._unreadable:
            found.append(f"Could not copy {listing(self._unreadable)}.")
        return found

    def _walk(self, roots: list[str]) -> Iterator[tuple[str, int]]:
        pending = [path for path in roots if self._can_start_at(path)]
        while pending:
            path = pending.pop()
            try:
                mode = mode_of(self._source / path)
                if stat.S_ISDIR(mode):
                    if self._is_environment(path) or is_worktree(self._source / path):
                        continue
                    self._progress("Listing ignored files")
                    names = os.listdir(extended(self._source / path))
                    # A .git file would tie the copy to a repository of the user's.
                    is_tied = (self._source / path / ".git").is_file()
                    pending += [f"{path}/{n}" for n in names if n != ".git" or not is_tied]
            except OSError:
                self._unreadable.append(path)
            else:
                yield path, mode

    def _can_start_at(self, path: str) -> bool:
        # An environment that ignores itself is listed piece by piece.
        folders_above = [part.as_posix() for part in Path(path).parents[:-1]]
        return not (
            any(map(self._is_environment, folders_above))
            or os.path.lexists(self._target / path)
            or is_behind_link(self._target, path)
            or any((self._target / folder).is_file() for folder in folders_above)
        )

    def _is_environment(self, folder: str) -> bool:
        if any(os.path.exists(self._source / folder / sign) for sign in _ENVIRONMENT_SIGNS):
            self._environments.add(folder)
        return folder in self._environments

    def _bring_one(self, path: str, mode: int) -> None:
        old, new = extended(self._source / path), extended(self._target / path)
        os.makedirs(new if stat.S_ISDIR(mode) else os.path.dirname(new), exist_ok=True)
        if stat.S_ISLNK(mode):
            os.symlink(self._retargeted(os.readlink(old), path), new, os.path.isdir(old))
        elif stat.S_ISREG(mode) and not clone_or_copy(old, new):
            self._copied_files += 1
            self._copied_bytes += os.path.getsize(new)

    def _retargeted(self, link: str, path: str) -> str:
        """Through an absolute link into the source, the fork would use the user's own files."""
        inside = Path(link.removeprefix("\\\\?\\"))
        if not inside.is_relative_to(self._source):
            return link
        return os.path.relpath(inside, (self._source / path).parent)
