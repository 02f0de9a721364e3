"""The git program, run through a host so that local and remote forks share the code."""

import asyncio
import os
import shutil
from collections.abc import AsyncGenerator, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from forkyard.hosts.interface import Completed, Host, ProgramMissingError, read_lines
from forkyard.hosts.local import LocalHost
from forkyard.system.errors import BadInputError, ForkyardError

OLDEST_VERSION = (2, 38)  # For merge-tree --write-tree.
# The user's config must not change what Forkyard parses.
_CONFIG = (
    *("core.quotepath=false", "color.ui=false", "core.longpaths=true"),
    "core.bigFileThreshold=512m",  # Git's default. Any larger file is diffed as a binary.
    "checkout.workers=0",  # A fork's files are written on all cores.
)
_OPTIONS = [part for setting in _CONFIG for part in ("-c", setting)]
_ENVIRONMENT = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_OPTIONAL_LOCKS": "0",  # Or `git status` would rewrite the user's index.
    "LANGUAGE": "en",
}
# The same patch whatever diff.external, diff.noprefix, color.ui and the like say.
PLAIN_DIFF = (
    *("--no-ext-diff", "--no-textconv", "--no-color", "--no-relative", "--find-renames"),
    *("--src-prefix=a/", "--dst-prefix=b/", "--submodule=short", "--ignore-submodules=none"),
)
# By default git does not wait for a new object to reach the disk.
DURABLE = {"GIT_CONFIG_PARAMETERS": "'core.fsync=committed,reference'"}


def nul_joined(paths: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


class GitError(ForkyardError):
    def __init__(self, command: str, done: Completed, *, disk_is_full: bool = False) -> None:
        self.detail = (done.stderr or done.stdout).decode(errors="replace").strip()
        self.detail += "\nThe disk is full. Free some space, then retry." if disk_is_full else ""
        self.disk_is_full = disk_is_full
        super().__init__(f"git {command} failed: {self.detail or f'exit status {done.exit_code}'}")


class Git:
    """Git in one folder. Every call blocks, so keep it off the UI thread and event loops."""

    def __init__(self, folder: Path | str, host: Host | None = None) -> None:
        self.folder = str(folder)
        self.host = host or LocalHost()

    def attempt(
        self,
        *arguments: str,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> Completed:
        """Run git, whatever its exit status."""
        try:
            return self.host.run(
                ["git", *_OPTIONS, *arguments],
                cwd=self.folder,
                env={**_ENVIRONMENT, **(env or {})},
                stdin=stdin,
                timeout=timeout,
            )
        except ProgramMissingError as error:
            raise BadInputError(f"{error} Install it from git-scm.com, then try again.") from None

    def raw(
        self, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None
    ) -> bytes:
        done = self.attempt(*arguments, stdin=stdin, env=env)
        if done.exit_code:
            raise GitError(arguments[0], done, disk_is_full=self._disk_is_full())
        return done.stdout

    async def lines(self, *arguments: str) -> AsyncGenerator[bytes, None]:
        """The output as it comes. Closing this ends git. Exit status 1 is no failure."""
        argv = ["git", *_OPTIONS, *arguments]
        process = await self.host.spawn(argv, cwd=self.folder, env=_ENVIRONMENT)
        assert process.stderr
        errors = asyncio.create_task(process.stderr.read())
        try:
            async for line in read_lines(process.stdout, lambda: None):
                yield line
            if (code := await process.wait()) not in (0, 1):
                raise GitError(arguments[0], Completed(code, b"", await errors))
        finally:
            errors.cancel()
            await process.end()

    def _disk_is_full(self) -> bool:
        """Git often says only that it is unable to write."""
        with suppress(OSError):
            return self.host.shares_files and shutil.disk_usage(self.folder).free < 2**20
        return False

    def text(
        self, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None
    ) -> str:
        return os.fsdecode(self.raw(*arguments, stdin=stdin, env=env)).removesuffix("\n")

    def fields(
        self, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None
    ) -> list[str]:
        """The output of a command that was given -z."""
        output = self.raw(*arguments, stdin=stdin, env=env)
        return [os.fsdecode(field) for field in output.split(b"\0") if field]

    def maybe(self, *arguments: str) -> str | None:
        """The output, or None if git failed or printed nothing."""
        done = self.attempt(*arguments)
        return None if done.exit_code else os.fsdecode(done.stdout).removesuffix("\n") or None

    def commit_of(self, ref: str) -> str | None:
        return self.maybe("rev-parse", "-q", "--verify", "--end-of-options", f"{ref}^{{commit}}")

    def tree_of(self, ref: str) -> str | None:
        return self.maybe("rev-parse", "-q", "--verify", "--end-of-options", f"{ref}^{{tree}}")

    def current_branch(self) -> str | None:
        ref = self.maybe("symbolic-ref", "-q", "HEAD")
        return ref and ref.removeprefix("refs/heads/")

    def is_ancestor(self, older: str, newer: str) -> bool:
        return self.attempt("merge-base", "--is-ancestor", older, newer).exit_code == 0

    def changed_paths(self, old: str, new: str) -> list[str]:
        """Every path that differs between two trees. A rename gives both of its names."""
        return self.fields("diff-tree", "-r", "-z", "--name-only", "--no-renames", old, new)
