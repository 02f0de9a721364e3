"""Runs the user's commit-msg hook on a message.

It runs in the user's checkout, as it does for their own commits. No file of a fork takes part, so
it needs no sandbox, no set-up and no remote host.
"""

import hashlib
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from forkyard.forks.git.checkout import Checkout, Index, differences
from forkyard.forks.hooks.users import Hook
from forkyard.hosts.files import LocalFiles
from forkyard.hosts.git import Git
from forkyard.hosts.local import LocalHost
from forkyard.system.errors import ForkyardError
from forkyard.system.locks import named_lock
from forkyard.system.text import first_line, printable, storable

NAME = "commit-msg"
_SECONDS = 300  # pre-commit may have an environment to build.
_SHOWN = 4000
# Given no file, commitlint reads git's own.
_READS_GITS_FILE = re.compile(r"""commitlint\b.* (--edit|-e)(?! +["'\\]*[${])|COMMIT_EDITMSG""")


class MessageRefusedError(ForkyardError):
    def __init__(self, message: str, said: str, remedy: str = "") -> None:
        refused = f"The {NAME} hook refused the message “{first_line(message, 100)}”."
        super().__init__(f"{refused} {remedy}".strip() + f"\n{said}".rstrip())
        self.message, self.said = message, said


def fingerprint(hook: Hook) -> bytes:
    """It changes with the hook and with its config."""
    files = sorted((hook.outside_files | hook.checkout_files).items())
    return hashlib.sha256(repr([(path, file.content) for path, file in files]).encode()).digest()


def judge(hook: Hook, message: str, base: str, tree: str) -> str:
    """The message as the hook left it. The change from `base` to `tree` is staged for it."""
    git = Git(hook.checkout)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        file, written = folder / "COMMIT_EDITMSG", storable(message).strip().encode() + b"\n"
        file.write_bytes(written)
        index = _staged(Index(git, str(folder / "index")), base, tree)
        if _reads_gits_file(hook):
            stack.enter_context(_in_gits_file(git, written))
        host = LocalHost()
        path = os.pathsep.join((host.environment.get("PATH", ""), f"{hook.checkout}/.venv/bin"))
        env = {**index.env, "GIT_EDITOR": ":", "PATH": path}
        argv = ["git", "hook", "run", "--ignore-missing", NAME, "--", str(file)]
        try:
            done = host.run(argv, cwd=git.folder, env=env, timeout=_SECONDS)
        except TimeoutError:
            raise MessageRefusedError(message, f"It ran for over {_SECONDS} seconds.") from None
        left = file.read_bytes().decode(errors="replace").strip() if file.exists() else ""
    if done.exit_code:
        said = printable((done.stdout + done.stderr).decode(errors="replace")).strip()
        raise MessageRefusedError(message, said[-_SHOWN:])
    if not left:
        raise MessageRefusedError(message, "It left the message empty.")
    return f"{left}\n"


def _staged(index: Index, base: str, tree: str) -> Index:
    changed = differences(index.git, base, tree)
    index.run("read-tree", "--no-recurse-submodules", index.git.tree_of("HEAD") or "--empty")
    index.drop(each.path for each in changed)
    index.put(f"{each.new}\t{each.path}" for each in changed if each.new)
    # Or pre-commit would set the user's uncommitted edits aside while it runs.
    index.update(index.fields("ls-files", "-z"), "--assume-unchanged")
    return index


def _reads_gits_file(hook: Hook) -> bool:
    package = hook.checkout / "package.json"
    scripts = package.read_text(errors="replace") if package.is_file() else ""
    return any(map(_READS_GITS_FILE.search, [*hook.texts(), scripts]))


@contextmanager
def _in_gits_file(git: Git, message: bytes) -> Iterator[None]:
    """The file may hold the message of a commit that failed, so that is put back."""
    file = Path(Checkout(git, LocalFiles()).git_folder, "COMMIT_EDITMSG")
    with named_lock("commit-message-file"):
        before = file.read_bytes() if file.exists() else b""
        file.write_bytes(message)
        try:
            yield
        finally:
            if file.read_bytes() == message:
                file.write_bytes(before)
