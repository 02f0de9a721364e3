"""Moves git objects between the source and a host: one pack, of what the other side lacks.

`git push` and `git fetch` would each log in again, run hooks, and send a tree with all its files.
"""

import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from typing import IO

from forkyard.hosts.git import DURABLE, Git, GitError
from forkyard.hosts.interface import Completed
from forkyard.hosts.remote.host import RemoteHost
from forkyard.hosts.remote.scripts import Command
from forkyard.system import folders
from forkyard.system.environment import command_environment
from forkyard.system.errors import ForkyardError
from forkyard.system.launcher import NO_CONSOLE

_ENVIRONMENT = {"GIT_NO_REPLACE_OBJECTS": "1", **DURABLE}
_FEWEST_TO_KEEP_PACKED = 100  # As git's own fetch does.
_PACK = ("pack-objects", "-q", "--revs", "--stdout", "--thin", "--no-sparse", "--delta-base-offset")


def transfer(sender: Git, receiver: Git, object_id: str, held: Iterable[str]) -> None:
    """`held` are commits and trees that the receiver has, with all that they reach."""
    common = _present(sender, held)
    # A host that was filled from a shallow clone has less than its commits reach here.
    for left_out in (common, []):
        _copy(sender, receiver, _lines(object_id, *(f"^{name}" for name in left_out)))
        if is_complete(receiver, object_id, common):
            return
    raise ForkyardError(f"The git objects of {object_id} did not all arrive in {receiver.folder}.")


def is_complete(git: Git, object_id: str, held: Iterable[str]) -> bool:
    asked = _lines(object_id, *(f"^{name}" for name in held))
    walk = ("rev-list", "--objects", "--quiet", "--stdin")
    return not git.attempt(*walk, stdin=asked, env=_ENVIRONMENT).exit_code


def _present(git: Git, held: Iterable[str]) -> list[str]:
    # For a tree that is sent, git does not look into the trees of the commits to leave out.
    asked = _lines(*(name for object_id in held for name in (object_id, f"{object_id}^{{tree}}")))
    listed = git.text("cat-file", "--batch-check=%(objectname)", stdin=asked, env=_ENVIRONMENT)
    return sorted({line for line in listed.splitlines() if " " not in line})


def _copy(sender: Git, receiver: Git, revisions: bytes) -> None:
    with (
        # Unbuffered, since git shares each file's position.
        tempfile.TemporaryFile(buffering=0, dir=folders.data()) as pack,
        tempfile.TemporaryFile(buffering=0, dir=folders.data()) as text,
    ):
        text.write(revisions)
        _git(sender, _PACK, text, pack)
        pack.seek(8)
        if count := int.from_bytes(pack.read(4)):
            loose = count < _FEWEST_TO_KEEP_PACKED
            taking = ("unpack-objects", "-q") if loose else ("index-pack", "--stdin", "--fix-thin")
            _git(receiver, taking, pack, text)


def _git(git: Git, arguments: Sequence[str], stdin: IO[bytes], stdout: IO[bytes]) -> None:
    """Between files, as a pack can be bigger than memory."""
    argv = ["git", *arguments]
    if isinstance(git.host, RemoteHost):
        status, stderr = git.host.stream(Command(argv, git.folder, _ENVIRONMENT), stdin, stdout)
    else:
        stdin.seek(0)
        done = subprocess.run(
            [git.host.which("git") or "git", *arguments],
            cwd=git.folder,
            env=command_environment() | _ENVIRONMENT,
            stdin=stdin,
            stdout=stdout,
            stderr=subprocess.PIPE,
            **NO_CONSOLE,
        )
        status, stderr = done.returncode, done.stderr
    if status:
        raise GitError(arguments[0], Completed(status, b"", stderr))


def _lines(*lines: str) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()
