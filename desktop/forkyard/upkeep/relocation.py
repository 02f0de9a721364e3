"""Follows a project whose folder the user moved."""

from pathlib import Path

from forkyard.forks.records import list_forks
from forkyard.forks.relocation import repair
from forkyard.hosts.git import Git
from forkyard.ledger.envelope import USER
from forkyard.ledger.store import Ledger
from forkyard.projects.events import ProjectForgotten, ProjectMoved
from forkyard.projects.opening import repository_root
from forkyard.projects.registry import Project, get_project, list_projects
from forkyard.runs.records import list_runs
from forkyard.system.errors import BadInputError


def move_project(ledger: Ledger, project_id: str, new_path: Path) -> Project:
    root = repository_root(new_path)
    with ledger.read() as db:
        project = get_project(db, project_id)
        bases = [run.base_commit for run in list_runs(db, project.id, limit=20) if run.base_commit]
        others = [other for other in list_projects(db) if other.path == root and other != project]
        if any(list_runs(db, o.id, limit=1) or list_forks(db, project_id=o.id) for o in others):
            raise BadInputError(
                f"{root} is already the project {others[0].id}, with work of its own."
            )
    if bases and not Git(root).commit_of(bases[0]):
        raise BadInputError(f'{root} is not "{project.name}": it lacks the commit {bases[0][:10]}.')
    with ledger.write(durable=True) as tx:
        # Opening the new folder has made an empty project of it.
        for other in others:
            tx.append(ProjectForgotten(), other.id, actor=USER)
        tx.append(ProjectMoved(path=str(root)), project.id, actor=USER)
        moved = get_project(tx.db, project.id)
    repair(ledger, moved)
    return moved
