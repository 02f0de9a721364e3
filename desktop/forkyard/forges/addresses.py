"""Where a remote's repository is on the web, and the page that starts a pull request."""

import re
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import quote, urlencode, urlsplit

from forkyard.hosts.local import LocalHost
from forkyard.system import folders
from forkyard.system.errors import ForkyardError


@dataclass(frozen=True)
class Address:
    site: str  # With its scheme, and never the address's user or token.
    path: str  # OWNER/NAME.

    @property
    def host(self) -> str:
        return self.site.partition("://")[2]

    @property
    def owner(self) -> str:
        return self.path.rpartition("/")[0]


def address_of(remote: str) -> Address | None:
    """None for a folder."""
    if scp := re.fullmatch(r"(?:[^@/]+@)?([^/\\:]{2,}):(?!//)(.+)", remote):
        remote = f"ssh://{scp[1]}/{scp[2].lstrip('/')}"
    try:
        parts = urlsplit(remote)
    except ValueError:
        return None
    if parts.scheme not in ("http", "https", "ssh", "git") or not parts.hostname:
        return None
    path = parts.path.strip("/").removesuffix(".git")
    if parts.scheme.startswith("http"):
        return Address(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}", path)
    host = _real_host(parts.hostname) if parts.scheme == "ssh" else parts.hostname
    if azure := re.fullmatch(r"v3/([^/]+/[^/]+)/([^/]+)", path):
        return Address("https://dev.azure.com", f"{azure[1]}/_git/{azure[2]}")
    public = re.fullmatch(r"(?:alt)?ssh\.(github\.com|gitlab\.com|bitbucket\.org)", host)
    return Address(f"https://{public[1] if public else host}", path)


def compare_page(base: Address, head: Address, target: str | None, branch: str) -> str | None:
    """None for a forge whose pages are not known: a guess would lead nowhere."""

    def page(path: str, fields: dict[str, str | None]) -> str:
        given = {key: value for key, value in fields.items() if value}
        return f"{head.site}/{head.path}/{path}?{urlencode(given)}"

    if "gitlab" in head.host:
        fields = {"merge_request[source_branch]": branch, "merge_request[target_branch]": target}
        return page("-/merge_requests/new", fields)
    if head.host == "bitbucket.org":
        return page("pull-requests/new", {"source": branch, "dest": target})
    if head.host.endswith(("dev.azure.com", ".visualstudio.com")):
        return page("pullrequestcreate", {"sourceRef": branch, "targetRef": target})
    if not re.search(r"github|\.ghe\.com|gitea|forgejo|codeberg", head.host):
        return None
    source = branch if base == head else f"{head.owner}:{branch}"
    compared = quote(f"{target}...{source}" if target else source, safe="/:")
    return f"{base.site}/{base.path}/compare/{compared}?expand=1"


def _real_host(alias: str) -> str:
    """As ssh's config resolves it. This opens no connection."""
    with suppress(ForkyardError, OSError):
        done = LocalHost().run(["ssh", "-G", "--", alias], cwd=str(folders.data()), timeout=10)
        if found := re.search(r"^hostname (\S+)", done.stdout.decode(errors="replace"), re.M):
            return found[1]
    return alias
