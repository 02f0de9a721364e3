"""Loads what the window needs at once. It imports no Qt, so any thread may load it."""

from contextlib import suppress
from pathlib import Path

import forkyard.api.inbox
import forkyard.api.runs
import forkyard.api.values.events  # noqa: F401
from forkyard.api.client import Client
from forkyard.api.projects import Opened, opening
from forkyard.system.errors import ForkyardError


def open_data(folder: Path | None, last_project: str) -> tuple[Client, Opened, Path | None]:
    core = Client()
    try:
        return core, core.call(opening(folder, last_project)), folder
    except ForkyardError:
        core.close()
        raise


def open_server(
    name: str, folder: Path | None, last_project: str, connecting: list[Client]
) -> tuple[Client, Opened, Path | None]:
    """Also returns `folder` as the server names it. Its client is in `connecting` at once."""
    from forkyard.api import transfers
    from forkyard.servers.client import ServerClient
    from forkyard.servers.server import save, server_named

    connecting.append(core := ServerClient(server_named(name)))
    try:
        core.connect()
        folder = folder and core.call(transfers.folder(folder.as_posix()))
        opened = core.call(opening(folder, last_project))
    except ForkyardError:
        core.close()
        raise
    with suppress(OSError):  # Settings that are read-only keep no window from opening.
        save(name)
    return core, opened, folder
