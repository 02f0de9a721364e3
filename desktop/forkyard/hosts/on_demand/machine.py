"""What containers and Pods share. Each is a transport, with a life cycle."""

import hashlib
import re
import secrets
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from forkyard.hosts.interface import Completed, HostLostError
from forkyard.hosts.local import LocalHost
from forkyard.settings.schema import HostSettings
from forkyard.system import folders
from forkyard.system.environment import caller_environment
from forkyard.system.errors import BadInputError, ForkyardError
from forkyard.system.locks import named_lock
from forkyard.system.text import first_line

WORKSPACE = "/tmp/forkyard"
HEARTBEAT = f"{WORKSPACE}/heartbeat"
OWNER_LABEL = "forkyard.data-folder"
USER_ID = 1000
# An image need not know the user, who then has no home.
_HOME = f'[ -d "$HOME" ] && [ -w "$HOME" ] || export HOME={WORKSPACE}/home; mkdir -p "$HOME"'
_WATCH = """trap exit TERM; idle=0
while [ $idle -lt {seconds} ]; do
    sleep {step} & wait
    if rm {heartbeat} 2>/dev/null; then idle=0; else idle=$((idle + {step})); fi
done"""
_MEMORY_KILLS = "cat /sys/fs/cgroup/memory.events /sys/fs/cgroup/memory/memory.oom_control; :"
_SECRET_NAME = re.compile(r"[a-z0-9][a-z0-9.-]*")


class Trouble(Enum):
    GONE = auto()
    OUT_OF_MEMORY = auto()


@dataclass(frozen=True)
class Remnant:
    """Something on a host that carries this data folder's id."""

    machine: str
    is_volume: bool


@dataclass(frozen=True)
class Machine(ABC):
    name: str  # The host's.
    id: str
    settings: HostSettings = field(compare=False)

    is_contained = True
    loses_late_output = False
    takes_secrets = False

    @abstractmethod
    def start(self) -> bool:
        """Returns whether it is new. Raises HostBusyError if it has to wait for room."""

    @abstractmethod
    def stop(self, *, keep_storage: bool) -> None:
        """Stop the machine, which need not exist."""

    @abstractmethod
    def stopped_by(self) -> Trouble | None:
        """Why the machine stopped; None while it runs."""

    @abstractmethod
    def remnants(self) -> list[Remnant]:
        """All remnants on the host, not only this machine's."""

    @abstractmethod
    def client(self) -> list[str]:
        """The user's own program, with its context."""

    @abstractmethod
    def exec_command(self, *flags: str) -> list[str]: ...

    @abstractmethod
    def explained(self, said: str) -> ForkyardError:
        """The cause of a failure of the client."""

    @property
    def environment(self) -> dict[str, str]:
        return {}

    def command(self) -> list[str]:
        return [*self.exec_command("-i"), "sh", "-c", f"{_HOME}; exec sh"]

    def terminal(self, script: str) -> list[str]:
        return [*self.exec_command("-i", "-t"), "sh", "-c", f'{_HOME}; exec sh "$0"', script]

    def machine(self) -> str:
        raise ForkyardError(f"No browser can reach a fork on {self.name}, so it has no dev server.")

    def refused(self, said: bytes) -> HostLostError:
        return HostLostError(str(self.explained(said.decode(errors="replace"))))

    def dropped(self) -> HostLostError:
        return HostLostError(f"The fork's machine on {self.name} was lost, or its connection was.")

    def trouble(self) -> Trouble | None:
        if trouble := self.stopped_by():
            return trouble
        # With cgroup v1, only the process is killed.
        counters = self.call([*self.exec_command(), "sh", "-c", _MEMORY_KILLS]).stdout
        return Trouble.OUT_OF_MEMORY if re.search(rb"(?m)^oom_kill [1-9]", counters) else None

    def passed_variables(self) -> dict[str, str]:
        """The variables to pass on. They travel in the shell's input, and are stored nowhere."""
        known = caller_environment()
        return {name: known[name] for name in self._variable_names if name in known}

    def require_variables(self) -> None:
        if unset := [n for n in self._variable_names if n not in self.passed_variables()]:
            raise BadInputError(
                f"hosts.{self.name}.secrets names the variable {unset[0]}, which is not set here."
            )

    @property
    def secret_names(self) -> list[str]:
        """A Secret's name has no capital and no underscore, so it is never a variable's."""
        listed = self.settings.secrets if self.takes_secrets else []
        return [name for name in listed if _SECRET_NAME.fullmatch(name)]

    @property
    def _variable_names(self) -> list[str]:
        return [name for name in self.settings.secrets if name not in self.secret_names]

    @property
    def main_command(self) -> list[str]:
        """The machine's main process, which ends once Forkyard is silent for `idle_hours`."""
        seconds = max(int(self.settings.idle_hours * 3600), 1)
        return [
            "sh",
            "-c",
            _WATCH.format(seconds=seconds, step=min(seconds, 10), heartbeat=HEARTBEAT),
        ]

    def call(self, argv: Sequence[str], stdin: bytes = b"", timeout: float = 60) -> Completed:
        try:
            return LocalHost().run(argv, cwd=str(folders.data()), stdin=stdin, timeout=timeout)
        except TimeoutError:
            raise HostLostError(f"The host {self.name} gave no answer in {timeout:g} s.") from None

    def ask(self, *arguments: str, stdin: bytes = b"", timeout: float = 60) -> bytes:
        done = self.call([*self.client(), *arguments], stdin, timeout)
        if done.exit_code:
            raise self.explained(done.stderr.decode(errors="replace"))
        return done.stdout


def last_words(said: str) -> str:
    return first_line(said.strip().rpartition("\n")[2], 400)


def owner_id() -> str:
    """Tells this data folder's containers from a colleague's."""
    file = folders.data() / "id"
    with named_lock("id"):
        if not file.exists():
            file.write_text(secrets.token_hex(8))
        return file.read_text().strip()


def machine_id(key: str) -> str:
    """The same for the same key, so that a Pod which is pending is found again."""
    return f"forkyard-{hashlib.sha256(f'{owner_id()} {key}'.encode()).hexdigest()[:16]}"
