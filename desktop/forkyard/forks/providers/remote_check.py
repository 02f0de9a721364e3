"""Finding a host in the settings, and whether it can hold forks."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ulid import ULID

from forkyard.backends.registry import probe_all
from forkyard.hosts.git import OLDEST_VERSION, Git
from forkyard.hosts.interface import HostLostError
from forkyard.hosts.on_demand.container import Container
from forkyard.hosts.on_demand.machine import WORKSPACE, Machine, machine_id
from forkyard.hosts.on_demand.pod import Pod
from forkyard.hosts.remote.host import RemoteHost
from forkyard.hosts.remote.scripts import home_path
from forkyard.hosts.remote.shell import close_idle
from forkyard.hosts.remote.ssh import Ssh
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


def machine_on(name: str, host: HostSettings, machine: str) -> Machine | None:
    """None for a host that is always there."""
    kind = {"container": Container, "kubernetes": Pod}.get(host.kind)
    return kind(name, machine, host) if kind else None


def start_machine(machine: Machine) -> bool:
    """Returns whether it is new."""
    machine.require_variables()
    if is_new := machine.start():
        close_idle(machine)
    return is_new


@contextmanager
def visiting(name: str, host: HostSettings) -> Iterator[RemoteHost]:
    """The host, for a look at it. If it is made on demand, a machine is started for that."""
    settings = host.model_copy(update={"storage": None})
    if not (machine := host.is_on_demand and machine_on(name, settings, machine_id(str(ULID())))):
        yield RemoteHost(Ssh.of(name, host))
        return
    try:
        start_machine(machine)
        yield RemoteHost(machine, env=machine.passed_variables())
    finally:
        close_idle(machine)
        with suppress(ForkyardError):  # The first error says why.
            machine.stop(keep_storage=False)


def host_named(name: str, settings: Settings) -> RemoteHost:
    return RemoteHost(Ssh.of(name, host_settings(name, settings)))


def prepare_workspace(host: RemoteHost, workspace: str) -> str:
    """Its absolute path, made if need be. Refuses a host that lacks a usable git."""
    name = host.transport.name
    if not host.which("git"):
        raise BadInputError(f"The host {name} has no git. Install it there, or in its image.")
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
    with visiting(name, host) as remote:
        close_idle(remote.transport)  # What is tested is a new login.
        workspace = prepare_workspace(remote, WORKSPACE if host.is_on_demand else host.workspace)
        found = [each for each in probe_all(settings, remote) if each.path]
    ready = [each.backend for each in found if each.ready]
    signed_out = [each.backend for each in found if not each.ready]
    agents = f"Ready there: {listing(ready)}." if ready else "No agent is ready there yet."
    others = f" Not signed in: {listing(signed_out)}." if signed_out else ""
    return f"Connected. Forks go in {workspace}. {agents}{others}"
