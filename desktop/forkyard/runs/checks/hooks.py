"""The user's git hooks in a run: pre-commit as a check, and commit-msg for each message."""

import hashlib
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path

from forkyard.forks.hooks import commit_msg, pre_commit
from forkyard.forks.hooks.commit_msg import MessageRefusedError
from forkyard.forks.hooks.users import find_hook
from forkyard.forks.workspace import Workspace
from forkyard.hosts.git import Git
from forkyard.hosts.interface import Host
from forkyard.runs.plan import PRE_COMMIT, Plan
from forkyard.runs.records import Run, run_folder
from forkyard.settings.schema import Check
from forkyard.system.files import write_atomically
from forkyard.system.text import storable
from forkyard.system.threads import blocking

__all__ = ["MessageJudge", "MessageRefusedError", "command_of", "hook_checks"]

_REMEDY = "Give another when you merge, as with -m."


def hook_checks(git: Git, *, obeys_hooks: bool) -> list[Check]:
    """They go before the other checks, as a hook often rewrites files."""
    return [PRE_COMMIT] if obeys_hooks and find_hook(git, pre_commit.NAME) else []


@asynccontextmanager
async def command_of(
    check: Check, run: Run, workspace: Workspace, tree: str | None
) -> AsyncIterator[tuple[Host, str]]:
    """The host and the command line of a check. With no `tree`, the fork has the run's base."""
    if check.cmd != PRE_COMMIT.cmd:
        yield workspace.host, check.cmd
        return
    assert run.base_commit
    staged = pre_commit.staged_for_hook(workspace, run.base_commit, tree or run.base_commit)
    stack = ExitStack()
    try:
        yield await blocking(stack.enter_context, staged)
    finally:
        await blocking(stack.close)


class MessageJudge:
    """Asks the commit-msg hook about a run's messages.

    What it accepted is remembered for as long as the hook stays the same. So a merge is quick,
    and a hook that adds a line adds it once.
    """

    def __init__(self, git: Git, run: Run, plan: Plan, tree: str | None = None) -> None:
        self._run, self._tree = run, tree or run.tree
        self._hook = find_hook(git, commit_msg.NAME) if plan.hooks else None

    @property
    def has_hook(self) -> bool:
        return bool(self._hook)

    def accepted(self, message: str, *others: str) -> str:
        """The first of these that the hook accepts, as it leaves it. Raises for `message`."""
        try:
            return self._judged(message)
        except MessageRefusedError as error:
            for other in others:
                with suppress(MessageRefusedError):
                    return self._judged(other)
            raise MessageRefusedError(error.message, error.said, _REMEDY) from None

    def _judged(self, message: str) -> str:
        if not self._hook:
            return message
        if (known := self._file(message)).exists():
            return known.read_bytes().decode()
        assert self._run.base_commit and self._tree
        left = commit_msg.judge(self._hook, message, self._run.base_commit, self._tree)
        known.parent.mkdir(parents=True, exist_ok=True)
        for each in (left, message):
            write_atomically(self._file(each), left.encode())
        return left

    def _file(self, message: str) -> Path:
        assert self._hook
        asked = commit_msg.fingerprint(self._hook) + storable(message).strip().encode()
        return run_folder(self._run.id) / "messages" / hashlib.sha256(asked).hexdigest()[:32]
