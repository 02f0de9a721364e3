"""A checkout's uncommitted files, read without changing what the user has staged."""

import os
import re
import secrets
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

from forkyard.hosts.files import Files
from forkyard.hosts.git import Git, GitError, nul_joined
from forkyard.system.errors import ForkyardError
from forkyard.system.text import listing

GITLINK = "160000"
NO_FILE = "000000"
_STATUS = ("--porcelain=v2", "-z", "-uall", "--no-renames", "--ignore-submodules=none")
_GITLINKS = re.compile(rb"\0. 160000 [^\t]*\t([^\0]*)")
_UNWATCHED = re.compile(rb"\0[a-zS] [^\t]*\t([^\0]*)")
_UNREADABLE = re.compile(
    r"^warning: could not open directory '(.*)': (?!No such file)"
    r"|^(?!warning: )(.*): Permission denied$",
    re.MULTILINE,
)


class UnreadableFilesError(ForkyardError):
    def __init__(self, paths: list[str]) -> None:
        super().__init__(f"{listing(paths)} cannot be read. Make that readable, or delete it.")


class NotACheckoutError(ForkyardError):
    pass


@dataclass(frozen=True)
class StatusLine:
    """A line of `git status`. An untracked repository's path ends with a slash."""

    path: str
    staged: str = "?"  # Git's letters; "." is unchanged.
    unstaged: str = "?"
    submodule: str = "N..."
    exists: bool = True

    @property
    def is_new(self) -> bool:
        return self.exists and (self.staged in "?A" or self.unstaged == "A")


class Index:
    """An index file of Forkyard's own."""

    def __init__(self, git: Git, path: str, env: dict[str, str] | None = None) -> None:
        self.git, self.path = git, path
        self.env = {**(env or {}), "GIT_INDEX_FILE": path}

    def run(self, *arguments: str, stdin: bytes = b"") -> str:
        return self.git.text(*arguments, stdin=stdin, env=self.env)

    def fields(self, *arguments: str) -> list[str]:
        return self.git.fields(*arguments, env=self.env)

    def update(self, paths: Iterable[str], *options: str) -> None:
        if names := nul_joined(paths):
            self.run("update-index", *options, "-z", "--stdin", stdin=names)

    def add(self, paths: Iterable[str]) -> None:
        self.update(paths, "--add", "--remove", "--replace")

    def drop(self, paths: Iterable[str]) -> None:
        self.update(paths, "--force-remove")

    def put(self, entries: Iterable[str]) -> None:
        """Each is "<mode> <object>\\t<path>"."""
        if lines := nul_joined(entries):
            self.run("update-index", "-z", "--index-info", stdin=lines)

    def entries(self) -> dict[str, str]:
        """Each path's "<mode> <object>"."""
        lines = (line.split("\t", 1) for line in self.fields("ls-files", "-z", "--stage"))
        return {path: entry.rpartition(" ")[0] for entry, path in lines}

    def tree(self) -> str:
        return self.run("write-tree")


class Checkout:
    def __init__(self, git: Git, files: Files) -> None:
        self.git, self.files, self.path = git, files, git.folder

    @cached_property
    def git_folder(self) -> str:
        """Where its own index and HEAD are."""
        printed = self.git.maybe("rev-parse", "--show-cdup", "--absolute-git-dir") or "?"
        way_up, _, folder = printed.partition("\n")
        # Without its .git file, git would find whatever repository lies above it.
        if way_up or not folder:
            raise NotACheckoutError(
                f"{self.path} has lost its link to its repository. If the project was moved, run "
                "`forkyard projects move`; else restore the fork, which links it again."
            )
        return folder

    def status(self, *, refresh: bool = False, whole: bool = False) -> list[StatusLine]:
        """`refresh` lets git note which files are unchanged, which speeds up the next scan.

        With `whole`, a folder that cannot be read is an error. Git itself only warns.
        """
        env = {"GIT_DIR": self.git_folder, "GIT_OPTIONAL_LOCKS": str(int(refresh))}
        done = self.git.attempt("status", *_STATUS, env=env)
        if done.exit_code:
            raise GitError("status", done)
        if whole and (unread := _UNREADABLE.findall(os.fsdecode(done.stderr))):
            raise UnreadableFilesError(sorted({one or other for one, other in unread}))
        entries = []
        for line in filter(None, os.fsdecode(done.stdout).split("\0")):
            if line[0] == "?":
                entries.append(StatusLine(line[2:]))
            elif line[0] in "1u":
                merged = line[0] == "1"
                _, state, submodule, *rest = line.split(" ", 8 if merged else 10)
                letters = state if merged else "UU"
                exists = rest[2 if merged else 3] != NO_FILE
                entries.append(StatusLine(rest[-1], letters[0], letters[1], submodule, exists))
        return entries

    def ignored(self) -> list[str]:
        """A folder that is ignored as a whole is one path, which ends with a slash."""
        options = ("--porcelain", "-z", "-unormal", "--ignored=matching", "--no-renames")
        lines = self.git.fields("status", *options, "--ignore-submodules=all")
        return [line[3:] for line in lines if line.startswith("!! ")]

    def entries_on_disk(self, paths: Collection[str]) -> dict[str, str]:
        """The "<mode> <object>" of those that are files or links. No object is stored."""
        if not paths:
            return {}
        with self.spare_path() as spare:
            index = Index(self.git, spare)
            index.update((p for p in paths if p[-1] != "/"), "--add", "--remove", "--info-only")
            return index.entries()

    @contextmanager
    def spare_path(self) -> Iterator[str]:
        path = f"{self.git_folder}/forkyard-spare-{secrets.token_hex(6)}"
        try:
            yield path
        finally:
            self.files.delete(path)

    @contextmanager
    def index_copy(self) -> Iterator[Index]:
        with self.spare_path() as path:
            index, real = Index(self.git, path), f"{self.git_folder}/index"
            if self.files.exists(real):
                self.files.copy(real, path)
            yield index


def entries_in(git: Git, tree: str) -> dict[str, str]:
    """Each path's "<mode> <object>". A branch with no commit has none."""
    listed = git.attempt("ls-tree", "-r", "-z", tree)
    lines = (line.split("\t", 1) for line in os.fsdecode(listed.stdout).split("\0") if line)
    return {path: " ".join(entry.split()[::2]) for entry, path in lines}


def stage_files(index: Index, entries: list[StatusLine]) -> list[str]:
    """Make an index match the files, bar nested repositories. Returns its submodules' paths."""
    listed = b"\0" + index.git.raw("ls-files", "-z", "--stage", "-v", env=index.env)
    changed = [entry for entry in entries if entry.unstaged != "." and entry.path[-1] != "/"]
    present = [entry.path for entry in changed if entry.exists and entry.submodule[0] == "N"]
    if unwatched := [os.fsdecode(path) for path in _UNWATCHED.findall(listed)]:
        # Status says nothing of these. One that is absent is outside a sparse checkout.
        index.update(unwatched, "--no-assume-unchanged")
        index.update(unwatched, "--no-skip-worktree")
        edited = index.fields("diff-files", "-z", "--name-only", "--diff-filter=d")
        present += set(edited).intersection(unwatched)
    index.drop(entry.path for entry in changed if not entry.exists)
    index.add(present)
    return [os.fsdecode(path) for path in _GITLINKS.findall(listed)]


@dataclass(frozen=True)
class Difference:
    """An entry is "<mode> <object>", or None where there is no file."""

    path: str
    old: str | None
    new: str | None


def differences(git: Git, old: str, new: str) -> list[Difference]:
    parts = git.fields(
        "diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", old, new
    )
    found = []
    for line, path in zip(parts[::2], parts[1::2], strict=True):
        old_mode, new_mode, old_id, new_id, _ = line[1:].split()
        before = None if old_mode == NO_FILE else f"{old_mode} {old_id}"
        after = None if new_mode == NO_FILE else f"{new_mode} {new_id}"
        found.append(Difference(path, before, after))
    return found
