"""A fork together with the means to work on it."""

import os

from forkyard.forks.git.checkout import Checkout, NotACheckoutError
from forkyard.forks.providers.registry import provider_named
from forkyard.forks.records import Fork
from forkyard.hosts.git import Git
from forkyard.hosts.interface import Host
from forkyard.system.errors import ForkyardError


class Workspace(Checkout):
    """The fork's checkout on its host. `path` is for one that is being built or taken apart."""

    def __init__(self, fork: Fork, path: str | None = None) -> None:
        self.fork = fork
        self.provider = provider_named(fork.provider)
        # Each has a tag of its own, so that the gate can end what agents and checks left alone.
        self.host = self.provider.host(fork, fork.id)
        git = Git(path or fork.path, self.provider.git_host(fork, f"{fork.id}.git"))
        super().__init__(git, self.provider.files(fork))

    @property
    def setup_host(self) -> Host:
        return self.provider.host(self.fork, f"{self.fork.id}.setup")

    def end_work(self) -> None:
        """End its agents, checks and git commands. What the set-up started stays."""
        if not self.fork.is_resting:
            self.host.end_processes()
            self.git.host.end_processes()

    def end_everything(self) -> None:
        self.end_work()
        if not self.fork.is_resting:
            self.setup_host.end_processes()

    @property
    def source(self) -> Git:
        if not os.path.exists(self.fork.source / ".git"):
            raise ForkyardError(
                f"The project is no longer at {self.fork.source}. If it was moved, run "
                f"`forkyard projects move {self.fork.project_id} NEW_FOLDER`."
            )
        return Git(self.fork.source)

    def keep(self, object_id: str) -> None:
        """Bring an object home, and keep it from garbage collection."""
        self.provider.bring_home(self.fork, object_id)
        self.source.raw("update-ref", f"refs/forkyard/forks/{self.fork.id}/{object_id}", object_id)

    def gather(self) -> None:
        self.provider.gather(self.fork, self.keep)

    def beside(self, purpose: str) -> str:
        """A path next to the fork's, on the same disk, for use on its way in or out."""
        return f"{self.fork.path.removesuffix(self.fork.id)}.{purpose}/{self.fork.id}"

    def mark(self) -> None:
        self.files.write(self._marker(), b"")

    def is_marked(self) -> bool:
        """Whether the folder is the worktree that Forkyard made for this fork."""
        try:
            return self.files.exists(f"{self.path}/.git") and self.files.exists(self._marker())
        except NotACheckoutError:
            return False

    def _marker(self) -> str:
        return f"{self.git_folder}/forkyard-{self.fork.id}"
