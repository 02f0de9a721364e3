"""What the window remembers between starts: its layout, its project, a draft prompt."""

import hashlib
import json
import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

from forkyard.system import folders
from forkyard.system.errors import ForkyardError
from forkyard.system.files import write_atomically

log = logging.getLogger(__name__)
T = TypeVar("T")


class SavedState:
    """Read once, before the window shows. A file a key, so two windows keep each other's keys."""

    def __init__(self, server: str = "") -> None:
        """Each server has its own."""
        self._values: dict[str, Any] = {}
        self._writer = ThreadPoolExecutor(1, "forkyard-memory")
        self._folder: Path | None = None
        with suppress(ForkyardError):  # Opening the database will report the folder.
            self._folder = folders.data("window", quote(server, safe=""))
        for file in self._folder.glob("*.json") if self._folder else ():
            with suppress(OSError, ValueError):
                self._values[file.stem] = json.loads(file.read_bytes())

    def get(self, key: str, default: T) -> T:
        value = self._values.get(key)
        return value if isinstance(value, type(default)) else default

    def set(self, key: str, value: object) -> None:
        if self._folder and value != self._values.get(key):
            self._writer.submit(_write, self._folder / f"{key}.json", value)
        self._values[key] = value

    def text(self, *about: object) -> str:
        """What was typed about these things, and is not sent yet."""
        return self.get(_text_key(about), "")

    def keep_text(self, text: str, *about: object) -> None:
        self.set(_text_key(about), text or None)

    def flush(self) -> None:
        self._writer.submit(lambda: None).result()


def _text_key(about: tuple[object, ...]) -> str:
    return f"text-{hashlib.sha256(ascii(about).encode()).hexdigest()[:20]}"


def _write(file: Path, value: object) -> None:
    try:
        if value is None:
            file.unlink(missing_ok=True)
        else:
            write_atomically(file, json.dumps(value).encode())
    except OSError as error:
        log.warning("Cannot save %s: %s", file, error)
