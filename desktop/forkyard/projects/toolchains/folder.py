"""What a detector reads, and what it gives back."""

import json
import re
import shutil
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from forkyard.system.environment import command_environment
from forkyard.system.files import decode_text

# A name that needs quoting would need it one way for sh, and another for cmd.
PLAIN_NAME = re.compile(r"\w[\w./@-]*")


@dataclass(frozen=True)
class Toolchain:
    language: str
    name: str
    checks: dict[str, str]
    setup: str | None = None
    # What the set-up reads, from its folder. None if it may build from any source.
    inputs: Sequence[str] | None = None


@dataclass(frozen=True)
class Folder:
    """A folder as a fork will have it: without its ignored files."""

    path: Path
    files: frozenset[str]

    def inside(self, name: str) -> "Folder":
        start = f"{name}/"
        inner = (file.removeprefix(start) for file in self.files if file.startswith(start))
        return Folder(self.path / name, frozenset(inner))

    def has(self, *names: str) -> bool:
        return not self.files.isdisjoint(names)

    def here(self, *patterns: str) -> list[str]:
        """The files directly in it that have such a name."""
        return _named([file for file in self.files if "/" not in file], patterns)

    def anywhere(self, *patterns: str) -> list[str]:
        """The files at any depth that have such a name."""
        return _named(list(self.files), patterns)

    def text(self, *names: str) -> str:
        """The text of all these files that are there and can be read."""
        return "\n".join(_text_of(self.path / name) for name in names if name in self.files)

    def table(self, name: str) -> dict[str, Any]:
        """A TOML or JSON file's. Empty if the file is missing or broken."""
        parse = json.loads if name.endswith(".json") else tomllib.loads
        try:
            return within(parse(self.text(name)))
        except (ValueError, RecursionError):
            return {}


def is_installed(program: str, folder: Folder) -> bool:
    """Whether a fork of the folder would find it on the PATH."""
    return bool(shutil.which(program, path=command_environment(folder.path).get("PATH", "")))


def within(value: Any, *keys: str) -> dict[str, Any]:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def _named(files: list[str], patterns: Sequence[str]) -> list[str]:
    return sorted(f for f in files if any(fnmatchcase(f.rpartition("/")[2], p) for p in patterns))


def _text_of(path: Path) -> str:
    try:
        return decode_text(path.read_bytes()) if path.is_file() else ""
    except (OSError, UnicodeDecodeError):
        return ""
