"""The two hosts of a sandboxed fork: the sandbox, and this machine for Forkyard's own git."""

import shlex
from dataclasses import replace
from functools import partial
from pathlib import Path

from forkyard.forks.records import Fork
from forkyard.forks.sandbox.own_git import OwnGit
from forkyard.hosts.git import Git
from forkyard.hosts.local import LocalHost
from forkyard.hosts.sandbox.host import SandboxHost, Scope
from forkyard.projects.settings import sandbox_settings
from forkyard.system import folders
from forkyard.system.launcher import own_command

# These run nothing of the fork's, and need keys and stores that the sandbox hides.
_TRUSTED_FILTERS = ("filter.lfs.", "filter.git-crypt")


def private_folder(fork_id: str) -> Path:
    return folders.data("sandboxes").resolve() / fork_id


def caches_of(fork: Fork) -> Path:
    return private_folder(fork.id) / "caches"


def sandbox_for(fork: Fork, local: LocalHost, *, shares_servers: bool = False) -> SandboxHost:
    scope = Scope(
        Path(fork.path),
        fork.source,
        private_folder(fork.id),
        partial(sandbox_settings, fork.project_id),
        caches_of(fork),
        fork.port,
        shares_servers=shares_servers,
    )
    host = SandboxHost(local, scope)
    return replace(host, scope=replace(scope, git=own_git(fork, host).access))


def own_git(fork: Fork, sandbox: SandboxHost | None = None) -> OwnGit:
    local = LocalHost(f"{fork.id}.git", Path(fork.path), fork.source)
    scope = sandbox.scope if sandbox else sandbox_for(fork, local).scope
    return OwnGit(fork, SandboxHost(local, scope), lambda: guarded(fork, local))


def guarded(fork: Fork, local: LocalHost) -> LocalHost:
    """The user's git config may name hooks or filters that are files of the fork.

    So no hook runs, and such a filter runs in the sandbox.
    """
    config = {"core.hooksPath": "/dev/null", "core.fsmonitor": "false", **_wrapped_filters(fork)}
    first = int(local.environment.get("GIT_CONFIG_COUNT") or 0)
    added = {"GIT_CONFIG_COUNT": str(first + len(config)), **folders.variables()}
    for number, (key, value) in enumerate(config.items(), first):
        added |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return local.with_environment(local.environment | added)


def _wrapped_filters(fork: Fork) -> dict[str, str]:
    if not fork.source.is_dir():
        return {}
    asked = ("config", "-z", "--get-regexp", r"^filter\..*\.(clean|smudge|process)$")
    found = (entry.partition("\n") for entry in (Git(fork.source).maybe(*asked) or "").split("\0"))
    place = [fork.id, fork.project_id, str(fork.source)]
    wrapped = {}
    for key, _, command in found:
        if command and not key.startswith(_TRUSTED_FILTERS):
            start = own_command("sandboxed-filter", *place, command.replace("%f", '"$1"'))
            file = "" if key.endswith(".process") else " %f"
            wrapped[key] = shlex.join(start).replace("%", "%%") + file
    return wrapped


def filter_host(fork_id: str, project_id: str, source: Path) -> SandboxHost:
    """Git starts a filter in the fork, which may not be in the ledger yet."""
    settings = partial(sandbox_settings, project_id)
    scope = Scope(Path.cwd(), source, private_folder(fork_id), settings, may_write=False)
    return SandboxHost(LocalHost(source=source), scope)
