"""Each fork's FORKYARD_PORT."""

import random
import socket
from itertools import chain

from sqlalchemy import Connection, select

from forkyard.forks.tables import forks
from forkyard.system.errors import ForkyardError

# Below the range that operating systems hand out to outgoing connections.
PORTS = range(20_000, 32_000)


def free_port(db: Connection) -> int:
    """A port that no other fork has, and on which nothing listens."""
    taken = set(db.scalars(select(forks.c.port).where(forks.c.status != "removed")))
    first = random.randrange(len(PORTS))
    for port in chain(PORTS[first:], PORTS[:first]):
        if port not in taken and is_free(port):
            return port
    raise ForkyardError(f"No port from {PORTS[0]} to {PORTS[-1]} is free. Remove some forks.")


def is_free(port: int) -> bool:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True
