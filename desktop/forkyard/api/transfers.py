"""For a window on another machine: files on their way to or from it, and this machine's folders."""

import os
import secrets
import shutil
import time
from contextlib import suppress
from pathlib import Path

from forkyard.api.requests import request
from forkyard.system import folders
from forkyard.system.errors import BadInputError

PIECE_BYTES = 512_000
KEPT_SECONDS = 30 * 24 * 3600  # A draft may name one. Sending copies it.
MOST_FOLDERS = 2_000


@request
def place_for(name: str) -> Path:
    """A new, empty file of this name."""
    for old in folders.data("transfers").iterdir():
        with suppress(OSError):
            if time.time() - old.stat().st_mtime > KEPT_SECONDS:
                shutil.rmtree(old)
    place = _checked(folders.data("transfers", secrets.token_hex(6)) / name)
    place.touch()
    return place


@request
def append(place: Path, piece: bytes) -> None:
    with _checked(place).open("ab") as file:
        file.write(piece)


@request
def read(place: Path, offset: int) -> bytes:
    with _checked(place).open("rb") as file:
        file.seek(offset)
        return file.read(PIECE_BYTES)


@request
def discard(place: Path) -> None:
    shutil.rmtree(_checked(place).parent, ignore_errors=True)


@request
def folder(typed: str) -> Path:
    """The folder that the user means, from the home folder on."""
    found = Path.home() / os.path.expanduser(typed)
    if not os.path.isdir(found):
        raise BadInputError(f"{found} is not a folder.")
    return found.resolve()


@request
def folders_in(typed: str) -> list[str]:
    with suppress(OSError, ValueError), os.scandir(Path.home() / os.path.expanduser(typed)) as all:
        names = [each.name for each in all if not each.name.startswith(".") and each.is_dir()]
        return sorted(names, key=str.casefold)[:MOST_FOLDERS]
    return []


def _checked(place: Path) -> Path:
    if place.resolve().parent.parent != folders.data("transfers").resolve():
        raise BadInputError(f"{place} is not a file that is being transferred.")
    return place
