"""A host that wraps the local one, and starts each command in the sandbox."""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from forkyard.hosts.access import Agent, AgentNeeds, Referee
from forkyard.hosts.interface import Completed, Process, ProgramMissingError
from forkyard.hosts.kept import Kept
from forkyard.hosts.local import LocalHost
from forkyard.hosts.sandbox import toolchains, variables
from forkyard.hosts.sandbox.evidence import Withheld
from forkyard.hosts.sandbox.furnishing import Furniture, furnished
from forkyard.hosts.sandbox.launch import Launch, wrapped
from forkyard.hosts.sandbox.network import LOOPBACK, Network, hosts_in
from forkyard.hosts.sandbox.probe import require_sandbox
from forkyard.hosts.sandbox.registries import Registries, registries
from forkyard.hosts.sandbox.view import Access, View
from forkyard.settings.schema import SandboxSettings
from forkyard.system import folders
from forkyard.system.errors import ForkyardError
from forkyard.system.threads import blocking


@dataclass(frozen=True)
class GitAccess:
    """What git needs in the sandbox, and what must stay as it is."""

    own_folder: Path | None = None
    link: Path | None = None  # Shown in place of the .git file, and leads to `own_folder`.
    readable: Sequence[Path] = ()
    locked: Sequence[Path] = ()
    config: bytes = b""


@dataclass(frozen=True)
class Scope:
    """Where the sandbox's commands work."""

    folder: Path
    checkout: Path  # The user's. It is hidden, unless it is `folder`.
    private: Path  # For homes and handed files.
    settings: Callable[[], SandboxSettings]
    caches: Path | None = None
    port: int | None = None
    git: Callable[[], GitAccess] = GitAccess
    may_write: bool = True
    shares_servers: bool = False  # With the scope's later commands.


@dataclass(frozen=True)
class SandboxHost:
    local: LocalHost
    scope: Scope
    agent: Agent | None = None
    referee: Referee | None = field(default=None, compare=False)

    shares_files = is_contained = True
    runs_forkyard = False

    @property
    def private_home(self) -> Path:
        return self.scope.private / "homes" / (self.agent.name if self.agent else "tools")

    def for_agent(self, agent: Agent) -> Self:
        return replace(self, agent=agent)

    def with_referee(self, referee: Referee) -> Self:
        return replace(self, referee=referee)

    def which(self, program: str) -> str | None:
        return self.local.which(program)

    def shell(self, command: str) -> list[str]:
        return self.local.shell(command)

    def run(
        self,
        argv: Sequence[str],
        *,
        cwd: str,
        env: Mapping[str, str] | None = None,
        stdin: bytes = b"",
        timeout: float | None = None,
    ) -> Completed:
        with self.prepared(argv, cwd, env) as (host, command):
            return host.run(command, cwd=cwd, stdin=stdin, timeout=timeout)

    async def spawn(
        self,
        argv: Sequence[str],
        *,
        cwd: str,
        env: Mapping[str, str] | None = None,
        merge_stderr: bool = False,
    ) -> Process:
        with ExitStack() as stack:
            host, command = await blocking(stack.enter_context, self.prepared(argv, cwd, env))
            process = await host.spawn(command, cwd=cwd, merge_stderr=merge_stderr)
            process.on_release.enter_context(stack.pop_all())
        return process

    def interact(
        self, argv: Sequence[str], *, cwd: str, env: Mapping[str, str], stop: Callable[[], bool]
    ) -> int:
        with self.prepared(argv, cwd, env) as (host, command):
            return host.interact(command, cwd=cwd, env={}, stop=stop)

    def put_file(self, local: Path) -> str:
        # A folder each, as a reviewer is let into the folder of a file that it is handed.
        folder = self._inbox / hashlib.sha256(bytes(local)).hexdigest()[:12]
        folder.mkdir(parents=True, exist_ok=True)
        return str(shutil.copyfile(local, folder / local.name))

    def end_processes(self) -> None:
        self.local.end_processes()

    @contextmanager
    def prepared(
        self, argv: Sequence[str], cwd: str, env: Mapping[str, str] | None = None
    ) -> Iterator[tuple[LocalHost, list[str]]]:
        """The command that runs `argv` in the sandbox, and the host to start that on."""
        require_sandbox()
        program = self._program(argv[0], cwd)
        settings, scope = self.scope.settings(), self.scope
        needs = self.agent.needs() if self.agent else AgentNeeds()
        git, packages = scope.git(), self._registries(settings)
        readable, writable = self._readable(needs, settings, packages), _paths(settings.write)
        furniture = Furniture(
            needs,
            {**packages.files, ".gitconfig": git.config},
            [*readable, *writable],
            scope.caches if self._may_write else None,
        )
        listed = [*needs.hosts, *settings.hosts, *(f"{LOOPBACK}:{n}" for n in settings.local_ports)]
        with furnished(self.private_home, furniture):
            view = self._view(git, [*readable, *needs.settings.values()], writable)
            launch = Launch(
                view,
                self._environment(needs, settings, env or {}),
                scope.private,
                Network(listed, packages.hosts, needs.telemetry),
                self.referee,
                self.local.environment,
                scope.port,
                scope.shares_servers,
                reads_preferences=needs.reads_preferences,
                all_ports=0 in settings.local_ports,
            )
            with wrapped(launch, [program, *argv[1:]], cwd) as (command, environment):
                yield self.local.with_environment(environment), command

    def withheld(self) -> Withheld:
        """What a set-up or a check does not get."""
        settings, environment = self.scope.settings(), self.local.with_tokens().environment
        packages = self._registries(settings)
        readable = self._readable(AgentNeeds(), settings, packages)
        view = self._view(self.scope.git(), readable, _paths(settings.write))
        passed = self._passed_on(settings.env)
        sign_ins = {Kept("read", str(path)): hosts for path, hosts in packages.sign_ins.items()}
        cut = (name for name in passed if passed[name] != environment[name])
        sign_ins |= {Kept("env", name): hosts_in(passed[name]) for name in cut}
        secrets = variables.secrets_left_out(environment, passed)
        return Withheld(secrets, sign_ins, view, self.private_home, self._closed)

    def _registries(self, settings: SandboxSettings) -> Registries:
        return registries(self.local.environment, Path.home(), _paths(settings.read))

    @property
    def _may_write(self) -> bool:
        return self.scope.may_write and (not self.agent or self.agent.may_write)

    @property
    def _inbox(self) -> Path:
        return self.scope.private / "handed" / self.private_home.name

    def _program(self, name: str, cwd: str) -> str:
        if not os.path.isdir(cwd):
            raise ForkyardError(f"The folder {cwd} no longer exists.")
        name = os.path.expanduser(name)
        if not (program := self.which(os.path.join(cwd, name) if os.path.dirname(name) else name)):
            raise ProgramMissingError(name)
        return program

    def _readable(
        self, needs: AgentNeeds, settings: SandboxSettings, packages: Registries
    ) -> list[Path]:
        environment, scope = self.local.environment, self.scope
        untrusted = [scope.folder, scope.private]
        tools = toolchains.toolchains(environment, Path.home(), untrusted)
        tools.update(p for p in packages.readable if not any(map(p.is_relative_to, untrusted)))
        # A link on the PATH may lead into the checkout, where a check would find the wrong code.
        closed = self._closed
        found = {path for path in tools if not any(map(_real(path).is_relative_to, closed))}
        found |= toolchains.of_command(needs.programs, environment.get("PATH"), untrusted)
        # With the home folder itself on the PATH, nothing would be hidden.
        too_wide = {above for path in self._hidden for above in (path, *path.parents)}
        too_wide |= {path.resolve() for path in too_wide}
        kept = (path for path in found if _real(path) not in too_wide)
        return [*sorted(kept), *needs.readable, *_paths(settings.read)]

    @property
    def _closed(self) -> list[Path]:
        """The hidden folders in which no toolchain is looked for."""
        return [path.resolve() for path in self._hidden if not Path.home().is_relative_to(path)]

    @property
    def _hidden(self) -> list[Path]:
        own = (folders.data_path(), folders.config(), *folders.forks())
        return [Path.home(), self.scope.checkout, *own]

    def _view(self, git: GitAccess, readable: list[Path], writable: list[Path]) -> View:
        scope, view = self.scope, View()
        self._inbox.mkdir(parents=True, exist_ok=True)
        view.add(Access.HIDDEN, *self._hidden, *toolchains.SYSTEM_SECRETS)
        view.add(Access.READ, *toolchains.SYSTEM, *readable, *git.readable, self._inbox)
        view.add(Access.WRITE, self.private_home)
        work = [scope.folder, *filter(None, [git.own_folder]), *writable]
        view.add(Access.WRITE if self._may_write else Access.READ, *work)
        if self._may_write:
            view.add(Access.WRITE, *filter(None, [scope.caches]))
            view.add(Access.LOCKED, *git.locked)
            above = {folder for path in git.locked for folder in path.parents}
            view.pinned += [folder for folder in above if scope.folder in folder.parents]
        if git.link:
            view.covers[scope.folder / ".git"] = git.link
        return view

    def _passed_on(self, wanted: Sequence[str]) -> dict[str, str]:
        return variables.passed_on(self.local.with_tokens(wanted).environment, wanted)

    def _environment(
        self, needs: AgentNeeds, settings: SandboxSettings, given: Mapping[str, str]
    ) -> dict[str, str]:
        kept = self._passed_on([*needs.secrets, *settings.env])
        chosen = {**kept, **given, **needs.variables, "HOME": str(self.private_home)}
        if not self._may_write:
            # The author could have named a program in the git config that it wrote.
            chosen["GIT_CONFIG_PARAMETERS"] = "'core.fsmonitor=false' 'core.hooksPath=/dev/null'"
        return {name: value for name, value in chosen.items() if value is not None}


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # Unlike `resolve`, it passes over a loop of links.


def _paths(listed: Sequence[str]) -> list[Path]:
    return [Path(each).expanduser() for each in listed]
