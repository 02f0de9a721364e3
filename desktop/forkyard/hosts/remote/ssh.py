"""How the system's ssh is started for a host, and what its failures mean."""

import re
import shlex
from dataclasses import dataclass
from typing import Self

from forkyard.hosts.interface import HostLostError
from forkyard.hosts.local import LocalHost
from forkyard.settings.schema import HostSettings
from forkyard.system import folders
from forkyard.system.errors import BadInputError
from forkyard.system.text import first_line, printable

# The first value of an option wins, so the order is: these, ssh_options, the usual, ssh's config.
_FIXED = ("BatchMode=yes", "RequestTTY=no", "RemoteCommand=none")
_USUAL = (
    "StrictHostKeyChecking=yes",
    *("ConnectTimeout=8", "ServerAliveInterval=5", "ServerAliveCountMax=4"),
    "ClearAllForwardings=yes",  # Several connections cannot all bind one port.
    "ControlMaster=no",  # Use the user's open connection, but never be one that others rely on.
)
_CAUSES = {
    r"HOST IDENTIFICATION HAS CHANGED|REVOKED HOST KEY": (
        "The host key of {name} is not the one that ssh knows. Find out why before you trust it; "
        "`{login}` shows the details."
    ),
    r"Host key verification failed": (
        "The host key of {name} is unknown. Run `{login}` in a terminal, check the fingerprint "
        "and accept it."
    ),
    r"Permission denied \(|Too many authentication failures": (
        "The host {name} refused your SSH key. Forkyard never asks for a password or passphrase: "
        "authorize a key there and load it with `ssh-add`, until `{login}` asks for nothing."
    ),
    r"Bad configuration option|unknown option|illegal option|Can't open user config|command-line": (
        "ssh rejected its options for the host {name}. Correct its ssh_options, or ssh's config."
    ),
}
_UNREACHABLE = "The host {name} cannot be reached. Check the network, and that `{login}` works."


@dataclass(frozen=True)
class Ssh:
    name: str
    address: str
    options: tuple[str, ...]

    loses_late_output = is_contained = False

    @classmethod
    def of(cls, name: str, host: HostSettings) -> Self:
        address = (host.address or "").strip()
        if re.search(r"^-|[\s\0]", address):
            raise BadInputError(
                f'The address of {name} must be an alias or user@host, not "{printable(address)}". '
                'Other arguments go in ssh_options, such as ["-p", "2222"].'
            )
        return cls(name, address, tuple(host.ssh_options))

    @property
    def environment(self) -> dict[str, str]:
        # A jump host's ssh gets none of the options, and would open a window to ask for a password.
        return {"SSH_ASKPASS_REQUIRE": "never"}

    def command(self, *flags: str) -> list[str]:
        """Starts a shell that reads its script from stdin.

        So the user's login shell, which need not be POSIX, never parses a name or a prompt, and
        no variable's value shows in a list of processes.
        """
        if not (ssh := LocalHost().which("ssh")):
            raise BadInputError("Remote forks need `ssh`. Install the OpenSSH client.")
        fixed, usual = ([f"-o{option}" for option in group] for group in (_FIXED, _USUAL))
        return [ssh, *flags, *fixed, *self.options, *usual, "--", self.address, "exec sh"]

    def terminal(self, script: str) -> list[str]:
        *start, _ = self.command("-oRequestTTY=force")
        return [*start, f"exec sh {shlex.quote(script)}"]

    def machine(self) -> str:
        """The name that ssh's config resolves the address to."""
        config = LocalHost().run(self.command("-G"), cwd=str(folders.data())).stdout
        found = re.search(r"^hostname (\S+)", config.decode(errors="replace"), re.M)
        return found[1] if found else self.address.rpartition("@")[2]

    def refused(self, said: bytes) -> HostLostError:
        """Why no shell started, from what ssh printed."""
        words = said.decode(errors="replace")
        causes = (text for pattern, text in _CAUSES.items() if re.search(pattern, words))
        login = shlex.join(["ssh", *self.options, self.address])
        cause = next(causes, _UNREACHABLE).format(name=self.name, login=login)
        lines = [line for line in words.splitlines() if line.strip() and line[0] not in "@ \t"]
        return HostLostError("\n".join([cause, *(first_line(line, 200) for line in lines[-2:])]))

    def dropped(self) -> HostLostError:
        return HostLostError(
            f"The connection to {self.name} dropped. The work is still there, and can be resumed."
        )
