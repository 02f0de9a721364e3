"""Whether each forge that the user has can be reached and signed in to."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from forkyard.forges.addresses import Address
from forkyard.forges.errors import ForgeError, NoForgeError, UnknownHostError
from forkyard.forges.finding import forge_at, project_forge
from forkyard.forges.sites import Site
from forkyard.projects.registry import Project
from forkyard.settings.files import user_settings

if TYPE_CHECKING:
    from forkyard.forges.adapters.base import Adapter


@dataclass(frozen=True)
class SiteReport:
    url: str
    login: str | None
    detail: str


def examine_sites(projects: Sequence[Project], only: str | None = None) -> Iterator[SiteReport]:
    """Those of the projects' remotes, then the others in the settings."""
    found: dict[str, Adapter | UnknownHostError] = {}
    for project in (each for each in projects if (each.path / ".git").exists()):
        try:
            forge = project_forge(project)
            found.setdefault(forge.address.site, forge)
        except UnknownHostError as error:
            found[error.site] = error
        except NoForgeError:
            continue
    for each in (each for each in user_settings().forges.values() if each.url not in found):
        site = Site(each.url, each.kind, each.token_env)
        found[each.url] = forge_at(site, Address(each.url, ""), each.url, Path.home())
    return (_report(url, forge) for url, forge in found.items() if only in (None, url))


def _report(url: str, forge: "Adapter | UnknownHostError") -> SiteReport:
    try:
        if isinstance(forge, UnknownHostError):
            raise forge
        login, sign_in = forge.me().login, forge.client.sign_in
    except ForgeError as error:
        return SiteReport(url, None, str(error))
    source = f" through {sign_in.source}" if sign_in else ""
    return SiteReport(url, login, f"{url} ({forge.name}), signed in as {login}{source}.")
