"""Links a fork's files to its repository again, after `rm -rf .git` or `git worktree prune`."""

import os
import secrets

from forkyard.forks.git import worktrees
from forkyard.forks.workspace import Workspace


def link_again(workspace: Workspace, *, is_ours: bool = False) -> str | None:
    """Returns a note, or None if the folder is linked already or does not look like the fork."""
    fork, files, link = workspace.fork, workspace.files, f"{workspace.path}/.git"
    if workspace.is_marked() or not (is_ours or _looks_like_fork(workspace)):
        return None
    workspace.provider.check_deletable(fork)
    note = "The fork had lost its link to the repository, and was linked again with its files."
    if files.names_in(link):
        aside = f"{workspace.beside('replaced')}-{secrets.token_hex(2)}.git"
        files.rename(link, aside)
        note += f" The repository that had taken its place is in {aside}."
    repository = workspace.provider.repository(fork)
    entry = _own_entry(workspace) or _new_entry(workspace)
    files.write(link, os.fsencode(f"gitdir: {entry}\n"))
    files.write(f"{entry}/gitdir", os.fsencode(f"{link}\n"))
    again = Workspace(fork)
    if not files.exists(f"{entry}/index"):
        if repository.commit_of(f"refs/heads/{fork.branch}"):
            again.git.raw("symbolic-ref", "HEAD", f"refs/heads/{fork.branch}")
        again.git.raw("read-tree", "HEAD")
    return note


def _looks_like_fork(workspace: Workspace) -> bool:
    fork = workspace.fork
    if fork.status == "removed":
        return False
    known = workspace.source.fields(
        "ls-tree", "-z", "--name-only", fork.frozen_tree or fork.base_commit
    )
    present = set(workspace.files.names_in(workspace.path))
    return len(present.intersection(known)) > len(known) / 2


def _own_entry(workspace: Workspace) -> str | None:
    repository = workspace.provider.repository(workspace.fork)
    root = repository.text("rev-parse", "--path-format=absolute", "--git-path", "worktrees")
    entries = (f"{root}/{name}" for name in workspace.files.names_in(root))
    marker = f"forkyard-{workspace.fork.id}"
    return next((each for each in entries if workspace.files.exists(f"{each}/{marker}")), None)


def _new_entry(workspace: Workspace) -> str:
    spare = Workspace(workspace.fork, workspace.beside("linking"))
    worktrees.discard(spare)
    worktrees.add_empty(spare, workspace.fork.base_commit)
    entry = spare.git_folder
    workspace.files.delete(spare.path)
    return entry
