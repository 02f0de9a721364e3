"""The skills and custom commands that each backend last offered, for completing a prompt."""

import json
from contextlib import suppress
from pathlib import Path

from forkyard.system import folders
from forkyard.system.files import write_atomically


def remember_commands(backend: str, commands: dict[str, str]) -> None:
    if commands != known_commands(backend):
        with suppress(OSError):
            write_atomically(_file(backend), json.dumps(commands).encode())


def known_commands(backend: str) -> dict[str, str]:
    try:
        return dict(json.loads(_file(backend).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _file(backend: str) -> Path:
    return folders.data("commands") / f"{backend}.json"
