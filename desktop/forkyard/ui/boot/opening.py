"""Loads what the window needs at once. It imports no Qt, so any thread may load it."""

from pathlib import Path

import forkyard.api.inbox
import forkyard.api.runs
import forkyard.api.values.events  # noqa: F401
from forkyard.api.client import Client
from forkyard.api.projects import Opened, opening
from forkyard.system.errors import ForkyardError


def open_data(folder: Path | None, last_project: str) -> tuple[Client, Opened]:
    core = Client()
    try:
        return core, core.call(opening(folder, last_project))
    except ForkyardError:
        core.close()
        raise
