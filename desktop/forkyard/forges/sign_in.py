"""Borrows the user's sign-in from a variable, gh, glab or git. It stays in memory."""

import re
from base64 import b64encode
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from forkyard.forges.sites import Site
from forkyard.hosts.local import LocalHost
from forkyard.system.errors import ForkyardError

# An empty GIT_ASKPASS also overrides core.askPass and SSH_ASKPASS.
NO_PROMPTS = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS_REQUIRE": "never",
    "SSH_ASKPASS": "false",  # For OpenSSH before 8.4.
}
_QUIET = {
    **dict.fromkeys(("GH_NO_UPDATE_NOTIFIER", "GH_PROMPT_DISABLED"), "1"),
    **dict.fromkeys(("GH_TELEMETRY", "GLAB_CHECK_UPDATE", "GLAB_SEND_TELEMETRY"), "false"),
}
# Each goes only to the site that it is meant for.
_USUAL = {"github.com": ("GH_TOKEN", "GITHUB_TOKEN"), "gitlab.com": ("GITLAB_TOKEN",)}


@dataclass(frozen=True)
class SignIn:
    source: str  # For the user: "gh", "git" or a variable's name.
    header: str = field(repr=False)


def sign_ins(site: Site, remote: str, folder: Path) -> Iterator[SignIn]:
    """Each that the user has, found only when the one before was refused."""
    host = LocalHost(env=NO_PROMPTS | _QUIET)

    def ask(*argv: str, stdin: str = "") -> str:
        with suppress(ForkyardError, OSError):
            done = host.run(argv, cwd=str(folder), stdin=stdin.encode(), timeout=20)
            return "" if done.exit_code else done.stdout.decode(errors="replace")
        return ""

    for name in (site.token_env,) if site.token_env else _USUAL.get(site.host, ()):
        yield from _bearer(name, host.environment.get(name, ""))
    if site.token_env:
        return  # Another sign-in may be another account.
    if site.kind == "github":
        yield from _bearer("gh", ask("gh", "auth", "token", "--hostname", site.host))
    if site.kind == "gitlab":  # Unlike `glab config get token`, this renews an OAuth token.
        wanted = f"protocol=https\nhost={site.host}\n\n"
        said = ask("glab", "auth", "git-credential", "get", stdin=wanted)
        yield from _bearer("glab", _field(said, "password"))
    said = ask("git", "credential", "fill", stdin=f"url={remote}\n\n")
    user, password = _field(said, "username"), _field(said, "password")
    if password and site.kind == "gitea":  # It may be a real password, which only Gitea takes.
        yield SignIn("git", f"Basic {b64encode(f'{user}:{password}'.encode()).decode()}")
    else:
        yield from _bearer("git", password)


def how_to_sign_in(site: Site) -> str:
    if site.token_env:
        return f"Set {site.token_env} to a valid token."
    program = {"github": "gh", "gitlab": "glab"}.get(site.kind)
    usual = f"Run `{program} auth login --hostname {site.host}`" if program else ""
    return (
        f"{usual or 'Let git keep a token for it'}, or name a variable that has one in the "
        f"settings. For that: `forkyard forges add {site.url} --kind {site.kind} --token-env NAME`."
    )


def _bearer(source: str, token: str) -> Iterator[SignIn]:
    # Anything else is no token, and an error about a bad header would quote it.
    if re.fullmatch(r"[!-~]+", token := token.strip()):
        yield SignIn(source, f"Bearer {token}")


def _field(credential: str, name: str) -> str:
    return "".join(re.findall(rf"^{name}=(.*?)\r?$", credential, re.MULTILINE)[-1:])
