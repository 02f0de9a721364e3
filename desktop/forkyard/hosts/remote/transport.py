"""How a shell on a remote host is reached. Everything else in this package is built on that."""

from collections.abc import Hashable, Mapping
from typing import Protocol

from forkyard.hosts.interface import HostLostError

LOGIN_SECONDS = 45


class Transport(Hashable, Protocol):
    """Equal transports lead to the same place, and share their idle shells."""

    @property
    def name(self) -> str:
        """The host's name in the settings."""

    @property
    def environment(self) -> Mapping[str, str]:
        """What `command` needs beyond the user's environment."""

    @property
    def loses_late_output(self) -> bool:
        """Whether output that is still on its way is dropped when the shell there exits."""

    @property
    def is_contained(self) -> bool:
        """Whether it leads into a container that holds one fork and nothing else."""

    def terminal(self, script: str) -> list[str]:
        """A command of this machine that runs a script file there, on a terminal."""

    def command(self) -> list[str]:
        """A command of this machine that starts a POSIX shell there, reading from stdin."""

    def machine(self) -> str:
        """The name under which a browser reaches the host."""

    def refused(self, said: bytes) -> HostLostError:
        """Why no shell started, from what `command` printed."""

    def dropped(self) -> HostLostError:
        """The error for a shell that ended by itself."""


def silent(transport: Transport) -> HostLostError:
    return HostLostError(
        f"The host {transport.name} gave no shell in {LOGIN_SECONDS} seconds. "
        "A start-up file there, such as ~/.profile, may be waiting for something."
    )
