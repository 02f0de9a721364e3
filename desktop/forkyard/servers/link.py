"""One connection to a server: an ssh process, with the bridge at its other end."""

import socket
import subprocess
import tempfile
from collections.abc import Mapping
from contextlib import suppress

from forkyard.servers.channel import Channel, Header
from forkyard.servers.server import Server
from forkyard.system.environment import caller_environment
from forkyard.system.launcher import DETACHED

GREETING_SECONDS = 60
_FLAGS = ("-T", "-oBatchMode=yes", "-oCompression=yes", "-oExitOnForwardFailure=no")

Forwards = Mapping[tuple[str, int], int]  # For a host and a port there, the port here.


class Link:
    def __init__(self, server: Server, window: str, number: int, forwards: Forwards) -> None:
        self._server = server
        ports = [f"-Llocalhost:{here}:[{host}]:{port}" for (host, port), here in forwards.items()]
        self._said = tempfile.TemporaryFile()  # noqa: SIM115
        self._ssh = subprocess.Popen(
            server.command(["link", window, str(number)], *_FLAGS, *ports, forwards=bool(ports)),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._said,
            # A jump host's ssh gets no BatchMode, and would ask for a password at each try.
            env=caller_environment() | {"SSH_ASKPASS_REQUIRE": "never"},
            **DETACHED,
        )
        assert self._ssh.stdin and self._ssh.stdout
        self.channel = Channel(self._ssh.stdout, self._ssh.stdin)

    def greeting(self) -> Header:
        """Waits for the bridge's first words, or raises why there are none."""
        for header, _ in self.channel.messages(GREETING_SECONDS):
            return header
        with suppress(subprocess.TimeoutExpired):
            self._ssh.wait(1)
        self._said.seek(0)
        raise self._server.refusal(self._ssh.returncode, self._said.read()[-20_000:])

    def close(self, patience: float = 0) -> None:
        self.channel.close()
        with suppress(subprocess.TimeoutExpired):
            self._ssh.wait(patience)
        self._ssh.kill()
        self._ssh.wait()
        self._said.close()


def free_port(preferred: int) -> int:
    """A page may name its own port, so the same one is best."""
    try:
        socket.create_connection(("localhost", preferred), timeout=1).close()
    except OSError:
        with suppress(OSError), socket.create_server(("127.0.0.1", preferred)):
            return preferred
    with socket.create_server(("127.0.0.1", 0)) as any_port:
        return int(any_port.getsockname()[1])
