"""Forks on a remote host: worktrees of a bare repository that holds what was sent there.

A workspace has `repositories/<project>.git`, `forks/<fork>`, and `handed/<fork>` for attachments.
"""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from filelock import BaseFileLock
from ulid import ULID

from forkyard.forks.git.own_config import write_global
from forkyard.forks.providers.interface import BASIC_CAPABILITIES, Place, Progress, Provider
from forkyard.forks.providers.remote_check import (
    host_named,
    host_settings,
    machine_on,
    prepare_workspace,
    start_machine,
)
from forkyard.forks.providers.worktree import not_ours
from forkyard.forks.records import Fork, list_forks
from forkyard.hosts.files import Files
from forkyard.hosts.git import Git
from forkyard.hosts.on_demand.machine import WORKSPACE, Machine, machine_id
from forkyard.hosts.remote.files import ShellFiles
from forkyard.hosts.remote.host import RemoteHost
from forkyard.hosts.remote.ssh import Ssh
from forkyard.hosts.remote.transfer import is_complete, transfer
from forkyard.ledger.store import Ledger
from forkyard.projects.registry import Project
from forkyard.settings.files import user_settings
from forkyard.settings.schema import HostSettings, Settings
from forkyard.system.environment import FORKS_GLOBAL_CONFIG
from forkyard.system.errors import BadInputError
from forkyard.system.locks import named_lock
from forkyard.system.text import listing

_SENT = "refs/forkyard/sent"
_CONFIG = {
    "core.logAllRefUpdates": "true",
    # With Git LFS on the host, only a pointer to a new large file would come home.
    **dict.fromkeys(("filter.lfs.clean", "filter.lfs.smudge", "filter.lfs.process"), ""),
    "filter.lfs.required": "false",
}
# Prints something if the last path exists, or if any of the paths is a link.
_TAKEN = 'for p; do [ ! -L "$p" ] || echo link; done; [ ! -e "$p" ] || echo there'


class RemoteProvider(Provider):
    name = "remote-runner"
    shares_files = is_durable = False

    def describe(self, source: Path) -> str:
        return "A workspace on another host, where the agents and the checks run."

    def capabilities(self, source: Path) -> tuple[str, ...]:
        return (*BASIC_CAPABILITIES, "remote_compute")

    def place(
        self, ledger: Ledger, project: Project, fork_id: str, host: str | None, key: str
    ) -> Place:
        settings = user_settings()
        host = host or _least_loaded(ledger, settings)
        its_settings = host_settings(host, settings)
        if its_settings.is_on_demand and (
            machine := machine_on(host, its_settings, machine_id(key))
        ):
            start_machine(machine)
            try:
                workspace = prepare_workspace(RemoteHost(machine), WORKSPACE)
            except BadInputError:
                machine.stop(keep_storage=False)
                raise
            return Place(f"{workspace}/forks/{fork_id}", host, machine.id)
        workspace = prepare_workspace(host_named(host, settings), settings.hosts[host].workspace)
        return Place(f"{workspace}/forks/{fork_id}", host, str(ULID()))

    def host(self, fork: Fork, tag: str) -> RemoteHost:
        return self._host(fork, tag, {"GIT_CONFIG_GLOBAL": _global_config(fork)})

    def _host(self, fork: Fork, tag: str, env: dict[str, str]) -> RemoteHost:
        machine, env = self.own_machine(fork), env | {"FORKYARD_PORT": str(fork.port)}
        env |= machine.passed_variables() if machine else {}
        transport = machine or Ssh.of(_host_name(fork), _settings(fork))
        return RemoteHost(transport, tag, fork.path, _inbox(fork), env)

    def own_machine(self, fork: Fork) -> Machine | None:
        return machine_on(_host_name(fork), _settings(fork), fork.session_id or "")

    def files(self, fork: Fork) -> Files:
        return ShellFiles(self.host(fork, fork.id))

    def repository(self, fork: Fork) -> Git:
        host = self._host(fork, fork.id, {})
        git = Git(_repository(fork), host)
        files, ready = ShellFiles(host), _global_config(fork)
        if not files.exists(ready):
            with self._repository_lock(fork):
                if not files.exists(ready):
                    host.script('umask 077; mkdir -p "$1"', _workspace(fork) or "/")
                    _initialise(git, Git(fork.source))
                    write_global(git, files, ready, _config_variables(host))
        return git

    def send(self, fork: Fork, object_id: str) -> None:
        if fork.is_resting:  # It gets its base when it wakes.
            return
        there, source = self.repository(fork), Git(fork.source)
        if object_id in _refs(there, _SENT):
            return
        # Runs that start together would each send the whole history.
        with self._repository_lock(fork):
            held = _refs(there, _SENT)
            if not is_complete(there, object_id, held):
                self._share_shallowness(fork, source, there)
                transfer(source, there, object_id, held)
            there.raw("update-ref", f"{_SENT}/{object_id}", object_id)

    def bring_home(self, fork: Fork, object_id: str) -> None:
        source = Git(fork.source)
        kept = (f"refs/forkyard/{kind}/{fork.id}" for kind in ("forks", "snapshots"))
        held = [fork.base_commit, *_refs(source, *kept)]
        if not is_complete(source, object_id, held):
            transfer(self.repository(fork), source, object_id, held)

    def copy_in(self, fork: Fork, paths: Sequence[str]) -> list[str]:
        if paths and not _settings(fork).copy_files:
            return [
                f"Not copied to {fork.host}: {listing(paths)}. "
                f"To send such files, set hosts.{fork.host}.copy_files = true."
            ]
        host = self.host(fork, fork.id)
        for path in map(PurePosixPath, paths):
            steps = [f"{fork.path}/{part}" for part in (*path.parents[:-1], path)]
            if (fork.source / path).is_file() and not host.script(_TAKEN, *steps):
                host.upload(fork.source / path, steps[-1])
        return []

    def check_deletable(self, fork: Fork) -> None:
        script = '[ ! -L "$1" ] && { ! cd "$1" 2>/dev/null || [ "$(pwd -P)" = "$1" ]; } || echo no'
        is_link = self.host(fork, fork.id).script(script, fork.path)
        if is_link or not fork.path.endswith(f"/forks/{fork.id}"):
            raise not_ours(fork)

    def machine(self, fork: Fork) -> str:
        return self.host(fork, fork.id).transport.machine()

    def furnish(self, fork: Fork, progress: Progress) -> list[str]:
        # A workspace that was rebuilt has lost it, and checks compare with it.
        if fork.frozen_tree:
            self.send(fork, fork.frozen_tree)
        pointers = Git(fork.path, self.host(fork, fork.id)).fields(
            "ls-files", "-z", "--", ":(attr:filter=lfs)"
        )
        locked = Git(fork.source).fields("ls-files", "-z", "--", ":(attr:filter=git-crypt)")
        return [
            *([f"Git LFS files are only pointers on {fork.host}."] if pointers else []),
            *([f"git-crypt's files stay encrypted on {fork.host}."] if locked else []),
        ]

    def clear_away(self, fork: Fork) -> None:
        self.files(fork).delete(_inbox(fork))

    def _repository_lock(self, fork: Fork) -> BaseFileLock:
        place = machine.id if (machine := self.own_machine(fork)) else fork.host
        return named_lock(f"remote-{place}-{fork.project_id}")

    def _share_shallowness(self, fork: Fork, source: Git, there: Git) -> None:
        """Or git on the host would look for the parents that a shallow clone lacks."""
        path = source.text("rev-parse", "--path-format=absolute", "--git-path", "shallow")
        if os.path.exists(path):
            script = 'cd "$1" && { cat; cat shallow 2>/dev/null; } | sort -u >new && mv new shallow'
            with open(path, "rb") as boundaries:
                self.host(fork, fork.id).script(script, there.folder, stdin=boundaries)


def _host_name(fork: Fork) -> str:
    assert fork.host
    return fork.host


def _settings(fork: Fork) -> HostSettings:
    return host_settings(_host_name(fork), user_settings())


def _workspace(fork: Fork) -> str:
    return fork.path.rpartition("/forks/")[0]


def _repository(fork: Fork) -> str:
    return f"{_workspace(fork)}/repositories/{fork.project_id}.git"


def _global_config(fork: Fork) -> str:
    """What `git config --global` writes in a fork, instead of the account's own file."""
    return f"{_repository(fork)}/{FORKS_GLOBAL_CONFIG}"


def _inbox(fork: Fork) -> str:
    return f"{_workspace(fork)}/handed/{fork.id}"


def _refs(git: Git, *prefixes: str) -> list[str]:
    return git.text("for-each-ref", "--format=%(objectname)", *prefixes).split()


def _config_variables(host: RemoteHost) -> dict[str, str]:
    """Those that tell the host's git where its global config is."""
    printed = os.fsdecode(host.script("env | grep -E '^(GIT_CONFIG_GLOBAL|XDG_CONFIG_HOME)=' || :"))
    return dict(line.split("=", 1) for line in printed.splitlines())


def _initialise(there: Git, source: Git) -> None:
    hashing = f"--object-format={source.text('rev-parse', '--show-object-format')}"
    Git("/", there.host).raw("init", "-q", "--bare", "--template=", hashing, there.folder)
    # An agent that commits needs an identity, and the host may have none.
    identity = {key: source.maybe("config", key) for key in ("user.name", "user.email")}
    for key, value in (_CONFIG | identity).items():
        if value is not None:
            there.raw("config", "--file=config", key, value)


def _least_loaded(ledger: Ledger, settings: Settings) -> str:
    """For a fork made by hand. The queue chooses a run's host."""
    if not settings.hosts:
        raise BadInputError("No host is set up. Add a [hosts.NAME] table to your config.toml.")
    with ledger.read() as db:
        load = Counter(fork.host for fork in list_forks(db, statuses=["active"]))
    return min(settings.hosts, key=lambda name: load[name] / settings.hosts[name].slots)
