"""Opening a project, its trust, its detected checks and its health."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from forkyard.api.requests import request
from forkyard.forges.finding import unknown_site
from forkyard.forks.create.spares import want_spares
from forkyard.forks.sandbox.setup_hosts import list_hosts, unlisted_hosts
from forkyard.hosts.sandbox.probe import require_sandbox, sandbox_problem
from forkyard.ledger.store import Ledger
from forkyard.projects import settings as project_files
from forkyard.projects.detection import (
    Detected,
    accept_detected,
    detect,
    is_configured,
    use_sandbox,
)
from forkyard.projects.opening import open_project
from forkyard.projects.permissions import permissions_of
from forkyard.projects.registry import Project, get_project, list_projects
from forkyard.projects.repository import Repository
from forkyard.projects.settings import private_file, project_settings, repository_file
from forkyard.schedules.actions import follow_move
from forkyard.settings.files import edit_file, layered, read_values, usable_settings, user_settings
from forkyard.settings.schema import Settings
from forkyard.settings.toml_text import user_file
from forkyard.system.errors import ForkyardError
from forkyard.upkeep.relocation import move_project


@dataclass(frozen=True)
class Opened:
    settings: Settings
    last_seq: int
    project: Project | None


@dataclass(frozen=True)
class Health:
    branch: str = ""
    is_gone: bool = False
    problem: str = ""
    hosts: tuple[str, ...] = ()  # That its sandboxed set-ups have used, and that are not listed.
    unknown_site: str = ""  # Its remote's, if the user has yet to confirm that.


class Detection(NamedTuple):
    own: Settings
    found: Detected
    has_shared: bool
    is_sandboxed: bool
    no_sandbox: str | None


known = request(list_projects)
trust = request(project_files.trust)
allow_hosts = request(list_hosts)
at = request(open_project)
get = request(get_project)
detected = request(detect)
hosts_to_allow = request(unlisted_hosts)
trusted_settings = request(project_files.trusted_settings)


@request
def move(ledger: Ledger, project_id: str, new_path: Path) -> Project:
    with ledger.read() as db:
        old = get_project(db, project_id).path
    moved = move_project(ledger, project_id, new_path)
    follow_move(old, moved.path)
    return moved


@request
def opening(ledger: Ledger, folder: Path | None, last_project: str) -> Opened:
    """What a window starts from."""
    last_seq = ledger.last_seq()
    with ledger.read() as db:
        found = list_projects(db)
    if folder:
        project = next((each for each in found if each.path == folder.resolve()), None)
    else:
        project = next((each for each in found if each.id == last_project), None)
        project = project or next(iter(found), None)
    return Opened(usable_settings(), last_seq, project)


@request
def open_folder(ledger: Ledger, folder: Path) -> tuple[Project, bool]:
    """The folder's project, and whether it has settings of its own."""
    project = open_project(ledger, folder)
    return project, is_configured(project)


@request
def uncommitted(project: Project) -> int:
    return Repository(project.path).count_uncommitted()


@request
def health(ledger: Ledger, project: Project | None) -> Health:
    if project and not (project.path / ".git").exists():
        gone = f"{project.name} is no longer at {project.path}."
        return Health(is_gone=True, problem=f"{gone} Its runs are kept. If it moved, locate it.")
    branch = ""
    try:
        if project:
            branch = Repository(project.path).current_branch() or "detached"
            if project_settings(project).fork.spares:
                want_spares(project)
        else:
            user_settings()
    except ForkyardError as error:
        return Health(branch, problem=str(error))
    if not project:
        return Health()
    hosts = tuple(unlisted_hosts(ledger, project))
    return Health(branch, hosts=hosts, unknown_site=unknown_site(project))


@request
def detection(project: Project) -> Detection:
    """Only the user's own file: copying the repository's commands there would skip their trust."""
    own = layered(read_values(private_file(project)))
    with_users = layered(read_values(user_file()), read_values(private_file(project)))
    return Detection(
        own,
        detect(project),
        repository_file(project).exists(),
        permissions_of(with_users) == "sandbox",
        sandbox_problem(),
    )


@request
def accept(
    project: Project, chosen: Detected, changes: Mapping[tuple[str, ...], object] | None = None
) -> None:
    accept_detected(project, chosen)
    if changes:
        edit_file(private_file(project), changes)


@request
def trust_loosenings(ledger: Ledger, project: Project) -> None:
    if project_files.untrusted_loosenings(ledger, project):
        project_files.trust(ledger, project, project_files.to_be_trusted(project))


@request
def could_use_sandbox(project: Project) -> bool:
    return permissions_of(project_settings(project)) != "sandbox" and not sandbox_problem()


@request
def take_sandbox(project: Project) -> None:
    require_sandbox()
    use_sandbox(project)
