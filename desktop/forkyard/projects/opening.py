"""Opening a repository as a project."""

import re
import secrets
from pathlib import Path

from sqlalchemy import Connection, column, select, table

from forkyard.hosts.git import Git, GitError
from forkyard.ledger.envelope import USER
from forkyard.ledger.store import Ledger
from forkyard.projects.events import ProjectAdded
from forkyard.projects.registry import Project, get_project, project_at
from forkyard.projects.repository import Repository
from forkyard.system import folders
from forkyard.system.errors import BadInputError
from forkyard.system.text import listing, slug, storable

_FORKS = table("forks", column("id"), column("project_id"))  # Of a layer above this one.


def open_project(ledger: Ledger, folder: Path) -> Project:
    """The project that holds `folder`, added if it is new."""
    with ledger.read() as db:
        if forked := _project_of_fork(db, folder):
            return forked
    root = repository_root(folder)
    with ledger.read() as db:
        if known := project_at(db, root):
            return known
    added = ProjectAdded(
        path=str(root), org=owner_in(Repository(root).remote_address()) or "local", name=root.name
    )
    with ledger.write() as tx:
        if known := project_at(tx.db, root):
            return known
        project_id = f"{slug(root.name, 16, 'project')}-{secrets.token_hex(3)}"
        tx.append(added, project_id, actor=USER)
        return get_project(tx.db, project_id)


def repository_root(folder: Path) -> Path:
    """The top of the checkout that holds `folder`."""
    if not folder.is_dir():
        raise BadInputError(f"{folder} is not a folder.")
    git = Git(folder)
    try:
        root = Path(git.text("rev-parse", "--show-toplevel")).resolve()
    except GitError as error:
        if "work tree" in error.detail:
            raise BadInputError(_without_files(git, folder)) from None
        if "not a git repository" not in error.detail:
            raise BadInputError(f"Cannot open {folder}: {error.detail}") from None
        raise BadInputError(
            f"{folder.absolute()} is not a git repository. Choose one, or run `git init` there."
        ) from None
    if storable(str(root)) != str(root):
        raise BadInputError(f"The path {storable(str(root))} is not UTF-8. Rename the folder.")
    if not git.commit_of("HEAD"):
        raise BadInputError(f"{root} has no commit yet. Make a first commit, then try again.")
    return root


def _project_of_fork(db: Connection, folder: Path) -> Project | None:
    """Inside a fork, a command means the project that the fork came from."""
    here = folder.resolve()
    for root in filter(here.is_relative_to, folders.forks()):
        names = here.relative_to(root).parts[:1]
        if project_id := db.scalar(select(_FORKS.c.project_id).where(_FORKS.c.id.in_(names))):
            return get_project(db, project_id)
    return None


def _without_files(git: Git, folder: Path) -> str:
    blocks = git.text("worktree", "list", "--porcelain", "-z").split("\0\0")
    paths = [b.split("\0")[0].removeprefix("worktree ") for b in blocks if "\0HEAD " in b]
    own = [path for path in paths if not any(map(Path(path).is_relative_to, folders.forks()))]
    remedy = (
        f"Open one of its worktrees: {listing(own)}." if own else "Add a worktree, and open that."
    )
    return f"{folder.absolute()} is a bare repository or a git folder, with no files. {remedy}"


def owner_in(address: str) -> str | None:
    """The owner in a remote's address: `acme` in git@example.com:acme/shop.git."""
    found = re.fullmatch(r"(?:\w+://[^/]+/|[^/\\]{2,}:/?)([^/].*)/[^/]+/?", address)
    return found[1] if found and not address.startswith("file:") else None
