"""Which forge a project is on. Nothing here opens a connection."""

from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from forkyard.forges.addresses import Address, address_of
from forkyard.forges.errors import NoForgeError, UnknownHostError
from forkyard.forges.sign_in import sign_ins
from forkyard.forges.sites import Site, locate
from forkyard.projects.registry import Project
from forkyard.projects.repository import Repository
from forkyard.system.errors import ForkyardError

if TYPE_CHECKING:
    from forkyard.forges.adapters.base import Adapter


def project_forge(project: Project, branch: str | None = None) -> "Adapter":
    """The forge of the remote that `branch` follows, by default the one that is checked out.

    Raises NoForgeError. A missing sign-in is a SignInError of the first call, which sends nothing.
    """
    repository = Repository(project.path)
    if not (remote := home_remote(repository, branch)):
        raise NoForgeError("The project has no remote. Add one with `git remote add`.")
    return remote_forge(project, remote)


def remote_forge(project: Project, remote: str) -> "Adapter":
    return forge_at(*_located(project, remote), project.path)


def unknown_site(project: Project) -> str:
    """The site of the project's remote if the user has yet to confirm it, and else nothing."""
    try:
        if remote := home_remote(Repository(project.path)):
            _located(project, remote)
    except ForkyardError as error:
        return error.site if isinstance(error, UnknownHostError) else ""
    return ""


def _located(project: Project, remote: str) -> tuple[Site, Address, str]:
    url = Repository(project.path).remote_address(remote)
    if not (address := address_of(url)):
        raise NoForgeError(f'The remote "{remote}" is a folder, not a forge.')
    is_ssh = not url.startswith(("http://", "https://"))
    site, address = locate(address, is_ssh=is_ssh)
    return site, address, f"{site.url}/{address.path}.git" if is_ssh else url


def sibling_forge(forge: "Adapter", path: str) -> "Adapter":
    """Another repository of the same site, under the same sign-in."""
    if {"", ".", ".."} & {*path.split("/")}:
        raise NoForgeError(f'"{path}" is not the name of a repository.')
    return type(forge)(forge.client, Address(forge.address.site, path))


def home_remote(repository: Repository, branch: str | None = None) -> str | None:
    """Where a branch lives, which in a fork's clone is not where it is pushed."""
    remotes = repository.remotes()
    tracked = repository.config(f"branch.{branch or repository.current_branch()}.remote")
    return next((name for name in (tracked, "origin", *remotes) if name in remotes), None)


@lru_cache(maxsize=64)  # A forge remembers its sign-in, its rate limit and its last answers.
def forge_at(site: Site, address: Address, url: str, folder: Path) -> "Adapter":
    """Git is asked, in `folder`, for its sign-in to `url`."""
    from forkyard.forges.adapters.gitea import Gitea
    from forkyard.forges.adapters.github import GitHub
    from forkyard.forges.adapters.gitlab import GitLab
    from forkyard.forges.client import Client

    client = Client(site, partial(sign_ins, site, url, folder))
    adapters: dict[str, type[Adapter]] = {"github": GitHub, "gitlab": GitLab, "gitea": Gitea}
    return adapters[site.kind](client, address)
