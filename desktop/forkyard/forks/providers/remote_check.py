"""Finding a host in the settings, and whether it can hold forks."""

import os
import re

from forkyard.backends.registry import probe_all
from forkyard.hosts.git import OLDEST_VERSION, Git
from forkyard.hosts.interface import HostLostError
from forkyard.hosts.remote.host import RemoteHost
from forkyard.hosts.remote.scripts import home_path
from forkyard.hosts.remote.shell import close_idle
from forkyard.hosts.remote.ssh import Ssh
from forkyard.hosts.remote.transport import Transport
from forkyard.settings.schema import HostSettings, Settings
from forkyard.system.errors import BadInputError, ForkyardError
from forkyard.system.text import listing

# Git lists worktrees by their real paths, so links are resolved.
_WORKSPACE = """CDPATH=; cd && (umask 077; mkdir -p -- {path}) && cd -P -- {path} &&
{{ [ -w . ] || {{ echo "$PWD is not writable" >&2; exit 1; }}; }} && pwd -P"""


def host_settings(name: str, settings: Settings) -> HostSettings:
    if name not in settings.hosts:
        known = f"Known: {listing(list(settings.hosts))}." if settings.hosts else ""
        raise BadInputError(
            f'There is no host "{name}". Add [hosts.{name}] to your config.toml. {known}'.strip()
        )
    return settings.hosts[name]


def transport_to(name: str, host: HostSettings) -> Transport:
    return Ssh.of(name, host)


def host_named(name: str, settings: Settings) -> RemoteHost:
    return RemoteHost(transport_to(name, host_settings(name, settings)))


def prepare_workspace(host: RemoteHost, workspace: str) -> str:
    """Its absolute path, made if need be. Refuses a host that lacks a usable git."""
    name = host.transport.name
    version = Git("/", host).text("version")
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST_VERSION:
        oldest = ".".join(map(str, OLDEST_VERSION))
        raise ForkyardError(f"The host {name} has {version}. Install {oldest} or later there.")
    try:
        printed = host.script(_WORKSPACE.format(path=home_path(workspace)))
    except HostLostError:
        raise
    except ForkyardError as error:
        raise BadInputError(f"The workspace {workspace} cannot be used. {error}") from None
    return os.fsdecode(printed).removesuffix("\n").rstrip("/")


def check_connection(name: str, host: HostSettings, settings: Settings) -> str:
    """What works on a host, in a few sentences; or an error that says what does not. Blocks."""
    remote = RemoteHost(transport_to(name, host))
    close_idle(remote.transport)  # What is tested is a new login.
    workspace = prepare_workspace(remote, host.workspace)
    found = [each for each in probe_all(settings, remote) if each.path]
    ready = [each.backend for each in found if each.ready]
    signed_out = [each.backend for each in found if not each.ready]
    agents = f"Ready there: {listing(ready)}." if ready else "No agent is ready there yet."
    others = f" Not signed in: {listing(signed_out)}." if signed_out else ""
    return f"Connected. Forks go in {workspace}. {agents}{others}"
