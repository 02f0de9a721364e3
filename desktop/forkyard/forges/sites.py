"""The sites that Forkyard may call: the public ones, and those in the user's own settings."""

import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from forkyard.forges.addresses import Address
from forkyard.forges.errors import UnknownHostError
from forkyard.settings.files import edit_file, user_settings
from forkyard.settings.schema import ForgeKind
from forkyard.settings.toml_text import user_file
from forkyard.system.text import slug

NAMES: dict[ForgeKind, str] = {"github": "GitHub", "gitlab": "GitLab", "gitea": "Gitea"}
_VERSIONS = {"github": "v3", "gitlab": "v4", "gitea": "v1"}
_PUBLIC: dict[str, ForgeKind] = {
    "https://github.com": "github",
    "https://gitlab.com": "gitlab",
    "https://gitea.com": "gitea",
    "https://codeberg.org": "gitea",
}


@dataclass(frozen=True)
class Site:
    url: str
    kind: ForgeKind
    token_env: str | None = None

    @property
    def host(self) -> str:
        """With its port."""
        return urlsplit(self.url).netloc

    @property
    def api(self) -> str:
        if self.kind == "github" and re.fullmatch(r"github\.com|[\w-]+\.ghe\.com", self.host):
            return f"https://api.{self.host}"
        return f"{self.url}/api/{_VERSIONS[self.kind]}"


def locate(address: Address, *, is_ssh: bool) -> tuple[Site, Address]:
    """A remote's site, and its address there. SSH hides a site's scheme, port and prefix."""
    whole = f"{address.site}/{address.path}"
    for each in sorted(user_settings().forges.values(), key=lambda each: -len(each.url)):
        site = Site(each.url, each.kind, each.token_env)
        if is_ssh and address.host in (urlsplit(each.url).hostname, each.ssh_host):
            return site, Address(each.url, address.path)
        if whole.lower().startswith(f"{each.url.lower()}/"):
            return site, Address(each.url, whole[len(each.url) + 1 :])
    if kind := _PUBLIC.get(address.site.lower()):
        return Site(address.site.lower(), kind), address
    raise UnknownHostError(
        f"Forkyard does not know what {address.host} is, so it sent nothing there. Confirm it "
        f"once: `forkyard forges add {address.site} --kind {likely_kind(address.site)}` "
        "(github, gitlab or gitea).",
        address.site,
    )


def likely_kind(url: str) -> ForgeKind:
    """Only to propose. A token tells nothing: gh and glab give theirs for any host."""
    if re.search(r"github|\bghe\b", url):
        return "github"
    return "gitlab" if "gitlab" in url else "gitea"


def confirm(
    url: str, kind: ForgeKind, token_env: str | None = None, ssh_host: str | None = None
) -> str:
    """Write a site into the user's settings. Gives its name there."""
    known, url = user_settings().forges, url.rstrip("/")
    stem = slug(url.partition("://")[2], 32, "forge")
    free = (name for n in range(1, 1000) if (name := f"{stem}-{n}" if n > 1 else stem) not in known)
    name = next((name for name, each in known.items() if each.url == url), None) or next(free)
    values = {"url": url, "kind": kind, "token_env": token_env, "ssh_host": ssh_host}
    edit_file(user_file(), {("forges", name, key): value for key, value in values.items() if value})
    return name
