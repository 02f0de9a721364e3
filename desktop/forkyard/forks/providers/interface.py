"""What a provider supplies.

Every fork is a linked worktree of a repository on its host, so creation, freezing, removal and
restoring are written once. A provider says where that is, and moves objects to and from there.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from forkyard.forks.records import Fork
from forkyard.hosts.files import Files
from forkyard.hosts.git import Git
from forkyard.hosts.interface import Host
from forkyard.hosts.on_demand.machine import Machine
from forkyard.ledger.store import Ledger
from forkyard.projects.registry import Project

# Told what is being done, in a short phrase. It may raise, to cancel the work.
Progress = Callable[[str], None]

BASIC_CAPABILITIES = ("create", "list", "remove", "resume", "diff_summary", "merge_back")


def no_progress(phrase: str) -> None:
    pass


@dataclass(frozen=True)
class Place:
    path: str  # Absolute; its last part is the fork's id.
    host: str | None = None
    session_id: str | None = None


class Provider(ABC):
    name: str
    # Its forks are folders of this machine: they can start from uncommitted files, and an
    # editor can open them. Otherwise the user chooses a host.
    shares_files: bool
    # Its forks outlast their runs. Otherwise each freeze saves a snapshot, from which a fork
    # that has gone is rebuilt without asking.
    is_durable: bool

    @abstractmethod
    def describe(self, source: Path) -> str:
        """One sentence, for choosing a provider."""

    @abstractmethod
    def capabilities(self, source: Path) -> tuple[str, ...]: ...

    @abstractmethod
    def place(
        self, ledger: Ledger, project: Project, fork_id: str, host: str | None, key: str
    ) -> Place:
        """Choose where a new fork goes, or refuse. A try that had to wait keeps its `key`."""

    @abstractmethod
    def host(self, fork: Fork, tag: str) -> Host:
        """Its commands get FORKYARD_PORT, and end_processes() ends those started under `tag`."""

    @abstractmethod
    def files(self, fork: Fork) -> Files: ...

    @abstractmethod
    def repository(self, fork: Fork) -> Git:
        """The repository on the fork's host that it is a worktree of, made if need be."""

    @abstractmethod
    def send(self, fork: Fork, object_id: str) -> None:
        """Make a commit or tree of the source, and all it reaches, present on the host."""

    @abstractmethod
    def bring_home(self, fork: Fork, object_id: str) -> None:
        """Make a commit or tree of the host, and all it reaches, present in the source."""

    @abstractmethod
    def copy_in(self, fork: Fork, paths: Sequence[str]) -> list[str]:
        """Copy files of the source that the fork lacks into it. Returns warnings."""

    @abstractmethod
    def check_deletable(self, fork: Fork) -> None:
        """Raise unless the fork's path is a folder of Forkyard's, and no link."""

    def git_host(self, fork: Fork, tag: str) -> Host:
        """For Forkyard's own git commands in the fork."""
        return self.host(fork, tag)

    def gather(self, fork: Fork, keep: Callable[[str], None]) -> None:  # noqa: B027
        """Fetch commits that its commands made elsewhere than in its worktree's repository."""

    def own_machine(self, fork: Fork) -> Machine | None:
        """The container or Pod that exists only for this fork, and only while it is used."""
        return None

    def machine(self, fork: Fork) -> str:
        """The name under which a browser reaches the fork's host."""
        return "localhost"

    def clear_away(self, fork: Fork) -> None:  # noqa: B027
        """Delete what is kept for a removed fork outside its folder."""

    def furnish(self, fork: Fork, progress: Progress) -> list[str]:
        """Add to a fork that was just checked out or restored. Returns warnings."""
        return []
