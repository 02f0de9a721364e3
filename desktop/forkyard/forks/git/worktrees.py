"""Git's list of linked worktrees."""

from dataclasses import dataclass
from pathlib import PurePath

from filelock import BaseFileLock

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
    return found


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
