"""A project's remote, the sites that Forkyard may call, and their issues."""

from contextlib import suppress

from filelock import Timeout

from forkyard.api.requests import request
from forkyard.forges import remote, sites
from forkyard.forges.examining import SiteReport as SiteReport
from forkyard.forges.examining import examine_sites
from forkyard.forges.finding import project_forge
from forkyard.forges.issues import named_task
from forkyard.forges.remote import Standing
from forkyard.forks.merge.fast_forward import FastForward, tip_of
from forkyard.hosts.git import Git
from forkyard.ledger.store import Ledger
from forkyard.merging.landing import merge_lock
from forkyard.projects.registry import Project, list_projects
from forkyard.settings.schema import ForgeKind
from forkyard.system.errors import ForkyardError
from forkyard.system.threads import blocking

issue_task = request(named_task)


@request
def issue_titles(project: Project) -> dict[int, str]:
    """Of the newest open issues."""
    return {each.number: each.title for each in project_forge(project).open_issues()}


@request
def examine(ledger: Ledger, only: str | None = None) -> list[SiteReport]:
    with ledger.read() as db:
        projects = list_projects(db)
    return list(examine_sites(projects, only))


@request
def confirm(
    url: str, kind: ForgeKind, token_env: str | None = None, ssh_host: str | None = None
) -> str:
    return sites.confirm(url, kind, token_env, ssh_host)


@request
def standing(project: Project, branch: str | None = None) -> Standing | None:
    return remote.standing_of(project.git(), branch)


@request
async def peek(ledger: Ledger, project: Project, branch: str) -> None:
    """For the background: it never prompts, and moves none of the user's refs."""
    await remote.peek(git := project.git(), await blocking(_standing, git, branch))


@request
async def fetch(ledger: Ledger, project: Project, branch: str) -> Standing:
    return await _fetched(project.git(), branch)


@request
async def pull(ledger: Ledger, project: Project, branch: str) -> Standing:
    """Only a fast-forward. Gives how the branch stood before it."""
    found = await _fetched(project.git(), branch)
    if found.ahead and found.behind:
        raise ForkyardError(f"{found.words} Nothing was pulled. Rebase or merge it with git.")
    if found.behind:
        await blocking(_move_forward, project, found)
    return found


@request
async def push(ledger: Ledger, project: Project, branch: str) -> Standing:
    """Gives how the branch stood before it."""
    git = project.git()
    with suppress(ForkyardError):  # It may need a password, which only the push may ask for.
        await remote.peek(git, await blocking(_standing, git, branch))
    if (found := await blocking(_standing, git, branch)).ahead and found.behind:
        raise ForkyardError(f"{found.words} Nothing was pushed. Rebase or merge it with git.")
    if found.ahead:
        await remote.push(git, found)
    return found


async def _fetched(git: Git, branch: str) -> Standing:
    await remote.fetch(git, await blocking(_standing, git, branch))
    return await blocking(_standing, git, branch)


def _standing(git: Git, branch: str) -> Standing:
    if not (found := remote.standing_of(git, branch)):
        raise ForkyardError(f"{branch} follows no branch of a remote.")
    return found


def _move_forward(project: Project, found: Standing) -> None:
    git = project.git()
    try:
        with merge_lock(project.id).acquire(timeout=2):
            if not git.is_ancestor(old := tip_of(git, found.branch), found.tip):
                raise ForkyardError(f"{found.branch} moved meanwhile. Nothing was pulled.")
            FastForward(git, found.branch, old, found.tip).land()
    except Timeout:
        raise ForkyardError("A merge is under way. Pull once it is done.") from None
