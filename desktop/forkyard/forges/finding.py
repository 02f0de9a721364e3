"""Which forge a project is on. Nothing here opens a connection."""

from forkyard.forges.addresses import address_of
from forkyard.forges.errors import NoForgeError, UnknownHostError
from forkyard.forges.interface import Forge
from forkyard.projects.registry import Project
from forkyard.projects.repository import Repository


def project_forge(project: Project, branch: str | None = None) -> Forge:
    """The forge of the remote that `branch` follows, by default the one that is checked out.

    Raises NoForgeError. A missing sign-in is a SignInError of the first call, which sends nothing.
    """
    repository = Repository(project.path)
    if not (remote := home_remote(repository, branch)):
        raise NoForgeError("The project has no remote. Add one with `git remote add`.")
    return remote_forge(project, remote)


def remote_forge(project: Project, remote: str) -> Forge:
    if not (address := address_of(Repository(project.path).remote_address(remote))):
        raise NoForgeError(f'The remote "{remote}" is a folder, not a forge.')
    raise UnknownHostError(f"{address.host} is not a forge that Forkyard knows.", address.site)


def home_remote(repository: Repository, branch: str | None = None) -> str | None:
    """Where a branch lives, which in a fork's clone is not where it is pushed."""
    remotes = repository.remotes()
    tracked = repository.config(f"branch.{branch or repository.current_branch()}.remote")
    return next((name for name in (tracked, "origin", *remotes) if name in remotes), None)
