"""Reads the user's own repository, through GitPython. Writes go through a host.

Only GitPython's command layer is used: its objects and refs cannot read SHA-256 or reftable.
"""

import os
from pathlib import Path
from typing import Literal

from forkyard.system.environment import command_environment
from forkyard.system.errors import BadInputError, ForkyardError

# Or importing GitPython raises where there is no git, before `doctor` can say so.
os.environ.setdefault("GIT_PYTHON_REFRESH", "quiet")
import git

_CONFIG = ("-c", "core.quotepath=false", "-c", "color.ui=false", "-c", "log.showSignature=false")
_LISTED_REFS = 500


class Repository:
    """Every call blocks."""

    def __init__(self, folder: Path | str) -> None:
        self._git = git.Git(folder)
        self._folder = folder

    def current_branch(self) -> str | None:
        return self._maybe("symbolic-ref", "-q", "HEAD").removeprefix("refs/heads/") or None

    def refs(self, *kinds: Literal["heads", "tags", "remotes"]) -> list[str]:
        """The short names of each kind in turn, newest first."""
        options = ("--format=%(refname:lstrip=2)", "--sort=-creatordate", f"--count={_LISTED_REFS}")
        listed = (self._text("for-each-ref", *options, f"refs/{kind}").split() for kind in kinds)
        return [name for names in listed for name in names if not name.endswith("/HEAD")]

    def branches_tracking(self, ref: str) -> list[str]:
        """The local branches whose upstream is this full ref."""
        listed = self._text(
            "for-each-ref", "--format=%(upstream) %(refname:lstrip=2)", "refs/heads"
        )
        pairs = (line.split(" ") for line in listed.splitlines())
        return [branch for upstream, branch in pairs if upstream == ref]

    def remotes(self) -> list[str]:
        return self._text("remote").split()

    def remote_address(self, remote: str | None = None) -> str:
        """By default that of the current branch's remote. Empty if there is none."""
        return self._maybe("ls-remote", "--get-url", *(["--", remote] if remote else []))

    def config(self, key: str) -> str | None:
        return self._maybe("config", "--get", key) or None

    def recent_subjects(self, commit: str, count: int) -> list[str]:
        options = ("--no-merges", "--format=%s", f"--max-count={count}")
        return self._maybe("log", *options, commit, "--").splitlines()

    def message(self, commit: str) -> str:
        return self._text("cat-file", "commit", commit).partition("\n\n")[2]

    def blob(self, name: str) -> bytes:
        """By its id, or as COMMIT:PATH."""
        return self._run("cat-file", "blob", name)

    def count_uncommitted(self) -> int:
        return self._run("status", "--porcelain", "-z", "--no-renames", "-uall").count(b"\0")

    def _maybe(self, *arguments: str) -> str:
        try:
            return self._text(*arguments)
        except UnreadableError:
            return ""

    def _text(self, *arguments: str) -> str:
        return os.fsdecode(self._run(*arguments)).removesuffix("\n")

    def _run(self, *arguments: str) -> bytes:
        if not os.path.isdir(self._folder):  # GitPython would run git in the current folder.
            raise ForkyardError(f"The folder {self._folder} no longer exists.")
        # GitPython adds to this process's environment, in which a hook's GIT_DIR may be set.
        environment = command_environment() | {"GIT_OPTIONAL_LOCKS": "0"}
        command = ["git", *_CONFIG, f"--git-dir={Path(self._folder, '.git')}", "--work-tree=."]
        try:
            output = self._git.execute(
                [*command, *arguments],
                env=environment,
                stdout_as_string=False,
                strip_newline_in_stdout=False,
            )
        except git.GitCommandNotFound:
            raise BadInputError('"git" is not installed. Install it from git-scm.com.') from None
        except git.GitCommandError as error:
            raise UnreadableError(f"git {arguments[0]} failed:{error.stderr}") from None
        assert isinstance(output, bytes)
        return output


class UnreadableError(ForkyardError):
    pass
