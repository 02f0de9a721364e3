"""Reconnecting forks to a project whose folder was moved."""

import os

from forkyard.forks.git.worktrees import worktrees_lock
from forkyard.forks.records import list_forks
from forkyard.forks.workspace import Workspace
from forkyard.ledger.store import Ledger
from forkyard.projects.registry import Project


def repair(ledger: Ledger, project: Project) -> list[str]:
    """Call once the project's new path is recorded. Returns the paths that stay disconnected."""
    with worktrees_lock(project.id):
        # It exits with 1 when any one worktree is beyond repair, so each fork is looked at.
        project.git().attempt("worktree", "repair")
    with ledger.read() as db:
        forks = list_forks(db, project.id, statuses=("active", "missing"))
    here = [fork for fork in forks if fork.is_on_disk and os.path.isdir(fork.path)]
    return [fork.path for fork in here if not Workspace(fork).is_marked()]
