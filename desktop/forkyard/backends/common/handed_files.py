"""Small files that a program is pointed at, since Windows mangles JSON in an argument."""

import asyncio
import hashlib
import secrets
from pathlib import Path

from forkyard.hosts.interface import Host
from forkyard.system import folders
from forkyard.system.files import write_atomically


async def hand_over(host: Host, text: str, suffix: str) -> str:
    """The path, on the host, of a file that holds `text`."""

    def put() -> str:
        content = text.encode()
        path = folders.data("handed") / f"{hashlib.sha256(content).hexdigest()[:16]}{suffix}"
        if not path.exists():
            write_atomically(path, content)
        return host.put_file(path)

    return await asyncio.to_thread(put)


async def hand_over_secret(host: Host, text: str, suffix: str) -> tuple[str, Path]:
    """Like hand_over, with the file on this machine, which the caller deletes."""
    path = folders.data("handed") / f"{secrets.token_hex(8)}{suffix}"
    await asyncio.to_thread(write_atomically, path, text.encode())
    return await asyncio.to_thread(host.put_file, path), path
