"""Opening a repository as a project."""

import re
import secrets
from pathlib import Path

from forkyard.hosts.git import Git, GitError
from forkyard.ledger.envelope import USER
from forkyard.ledger.store import Ledger
from forkyard.projects.events import ProjectAdded
from forkyard.projects.registry import Project, get_project, project_at
from forkyard.projects.repository import Repository
from forkyard.system import folders
from forkyard.system.errors import BadInputError
from forkyard.system.text import slug, storable


def open_project(ledger: Ledger, folder: Path) -> Project:
    """The project that holds `folder`, added if it is new."""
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
    """The top of the checkout that holds `folder`. Inside a fork, that of its source."""
    if not folder.is_dir():
        raise BadInputError(f"{folder} is not a folder.")
    git = Git(folder)
    try:
        root = Path(git.text("rev-parse", "--show-toplevel")).resolve()
    except GitError as error:
        if "not a git repository" not in error.detail:
            raise BadInputError(f"Cannot open {folder}: {error.detail}") from None
        raise BadInputError(
            f"{folder.absolute()} is not a git repository. Choose one, or run `git init` there."
        ) from None
    if root.is_relative_to(folders.data("forks").resolve()):
        first = git.fields("worktree", "list", "--porcelain", "-z")[0]
        root = Path(first.removeprefix("worktree ")).resolve()
    if storable(str(root)) != str(root):
        raise BadInputError(f"The path {storable(str(root))} is not UTF-8. Rename the folder.")
    if not git.commit_of("HEAD"):
        raise BadInputError(f"{root} has no commit yet. Make a first commit, then try again.")
    return root


def owner_in(address: str) -> str | None:
    """The owner in a remote's address: `acme` in git@example.com:acme/shop.git."""
    found = re.fullmatch(r"(?:\w+://[^/]+/|[^/\\]{2,}:/?)([^/].*)/[^/]+/?", address)
    return found[1] if found and not address.startswith("file:") else None
