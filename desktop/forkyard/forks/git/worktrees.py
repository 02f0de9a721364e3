"""Git's list of linked worktrees."""

import os
import shutil
from dataclasses import dataclass, replace
from pathlib import Path, PurePath

from filelock import BaseFileLock

from forkyard.forks.git import own_config
from forkyard.forks.workspace import Workspace
from forkyard.hosts.git import Git
from forkyard.system.locks import named_lock


@dataclass(frozen=True)
class Worktree:
    path: str
    head: str | None
    branch: str | None


def list_worktrees(git: Git) -> list[Worktree]:
    found = []
    for block in git.text("worktree", "list", "--porcelain", "-z").split("\0\0"):
        values = dict(line.partition(" ")[::2] for line in block.split("\0"))
        if "worktree" in values:
            branch = values.get("branch", "").removeprefix("refs/heads/")
            found.append(Worktree(values["worktree"], values.get("HEAD"), branch or None))
    return [_main_checkout(git, found[0]), *found[1:]]


def _main_checkout(git: Git, listed: Worktree) -> Worktree:
    """Git lists the git folder in its place, if that is not the checkout's .git."""
    if not listed.head or not git.host.shares_files or os.path.exists(f"{listed.path}/.git"):
        return listed
    own, common = git.text(
        "rev-parse", "--path-format=absolute", "--git-dir", "--git-common-dir"
    ).split("\n")
    if own == common:
        return replace(listed, path=git.folder)
    named = git.maybe("config", "--file", f"{common}/config", "core.worktree")
    return replace(listed, path=os.path.normpath(os.path.join(common, named))) if named else listed


def worktrees_lock(project_id: str) -> BaseFileLock:
    """Git fails if it reads a worktree's entry while another git is writing or deleting it."""
    return named_lock(f"worktrees-{project_id}")


def add_empty(workspace: Workspace, commit: str, branch: str | None = None) -> None:
    """Register the workspace's folder as a worktree, on a new branch or none, with no files yet."""
    repository = workspace.provider.repository(workspace.fork)
    workspace.provider.send(workspace.fork, commit)
    head = ("--no-track", "-b", branch) if branch else ("--detach",)
    with worktrees_lock(workspace.fork.project_id):
        repository.raw(
            "worktree", "add", "-q", "--no-checkout", *head, "--", workspace.path, commit
        )
    workspace.mark()
    separate_config(workspace)
    _share_git_crypt_keys(workspace)


def separate_config(workspace: Workspace) -> None:
    """A sandboxed fork's commands have a whole git folder of their own."""
    if not workspace.fork.is_sandboxed:
        own_config.separate(workspace)


def _share_git_crypt_keys(workspace: Workspace) -> None:
    """git-crypt looks for them in each worktree's own git folder."""
    if workspace.provider.shares_files:
        keys = Path(workspace.source.text("rev-parse", "--absolute-git-dir"), "git-crypt")
        if keys.is_dir() and os.name == "nt":
            shutil.copytree(keys, Path(workspace.git_folder, keys.name))
        elif keys.is_dir():
            Path(workspace.git_folder, keys.name).symlink_to(keys)


def discard(workspace: Workspace) -> None:
    """Delete a folder that holds nothing of value, and git's entry for it."""
    workspace.files.delete(workspace.path)
    forget(workspace)


def forget(workspace: Workspace) -> None:
    """Drop git's entry for a folder that is gone. `worktree prune` would drop the user's too."""
    if not workspace.files.exists(workspace.path):
        repository = workspace.provider.repository(workspace.fork)
        with worktrees_lock(workspace.fork.project_id):
            repository.attempt("worktree", "remove", "--force", "--force", "--", workspace.path)


def delete_branch(workspace: Workspace, tip: str) -> None:
    """Delete the fork's branch, if it is still at `tip` and nothing has it checked out."""
    repository = workspace.provider.repository(workspace.fork)
    with worktrees_lock(workspace.fork.project_id):
        if all(worktree.branch != workspace.fork.branch for worktree in list_worktrees(repository)):
            repository.attempt("update-ref", "-d", f"refs/heads/{workspace.fork.branch}", tip)


def recorded_head(workspace: Workspace) -> str | None:
    """The workspace's HEAD as its repository knows it, even with the folder gone."""
    for worktree in list_worktrees(workspace.provider.repository(workspace.fork)):
        if PurePath(worktree.path) == PurePath(workspace.path) and (worktree.head or "").strip("0"):
            return worktree.head
    return None


def move(workspace: Workspace, to: str) -> None:
    with worktrees_lock(workspace.fork.project_id):
        workspace.provider.repository(workspace.fork).raw(
            "worktree", "move", "--", workspace.path, to
        )


def reconnect(workspace: Workspace) -> None:
    with worktrees_lock(workspace.fork.project_id):
        workspace.provider.repository(workspace.fork).attempt(
            "worktree", "repair", "--", workspace.path
        )
