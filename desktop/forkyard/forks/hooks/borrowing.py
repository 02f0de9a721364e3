"""Gives a fork other files and another HEAD while a hook runs, and puts its own back.

What to put back is written down first, so that it can be done after a kill too.
"""

import json
from collections.abc import Collection
from dataclasses import asdict, dataclass, field
from pathlib import Path

from forkyard.forks.git import raw_files
from forkyard.forks.workspace import Workspace
from forkyard.hosts.git import Git
from forkyard.system import folders
from forkyard.system.files import write_atomically

FOLDER = ".forkyard-hook"  # In the fork, since only that is writable on every host.


@dataclass(frozen=True)
class Borrowed:
    paths: list[str] = field(default_factory=list)
    tree: str = ""  # What the fork had at `paths`, byte for byte.
    head: str = ""  # The ref that HEAD named, or its commit. Empty if HEAD stays.


def borrow(workspace: Workspace, own: Borrowed, tree: str, head: str) -> None:
    """`tree` has what goes at `own.paths`, and `head` is a commit."""
    if own.paths:
        workspace.keep(own.tree)
    write_atomically(_journal(workspace), json.dumps(asdict(own)).encode())
    if own.paths:
        _replace(workspace, own.paths, tree)
    if own.head:
        # On a branch, as hooks ask for its name. The author's own branch stays where it is.
        git = commands_git(workspace)
        git.raw("update-ref", _branch(workspace), head)
        git.raw("symbolic-ref", "HEAD", _branch(workspace))


def put_back(workspace: Workspace) -> None:
    """Does nothing unless the fork is there, and was borrowed."""
    journal = _journal(workspace)
    if not journal.exists() or workspace.fork.is_resting or not workspace.is_marked():
        return
    own = Borrowed(**json.loads(journal.read_bytes()))
    if own.head:
        git = commands_git(workspace)
        if own.head.startswith("refs/"):
            git.raw("symbolic-ref", "HEAD", own.head)
        else:
            git.raw("update-ref", "--no-deref", "HEAD", own.head)
        git.attempt("update-ref", "-d", _branch(workspace))
    if own.paths:
        _replace(workspace, own.paths, own.tree)
    for folder in (f"{workspace.path}/{FOLDER}", workspace.beside("hook")):
        workspace.files.delete(folder)
    journal.unlink()


def commands_git(workspace: Workspace) -> Git:
    """Git as a hook finds it. In the sandbox, that has a HEAD of its own."""
    return Git(workspace.path, workspace.host)


def _replace(workspace: Workspace, paths: Collection[str], tree: str) -> None:
    workspace.provider.send(workspace.fork, tree)
    raw_files.replace(workspace, paths, tree)


def _branch(workspace: Workspace) -> str:
    return f"refs/heads/fork-hook-{workspace.fork.id}"


def _journal(workspace: Workspace) -> Path:
    return folders.data("borrowed") / f"{workspace.fork.id}.json"
