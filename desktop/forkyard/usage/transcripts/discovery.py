"""Where the agents keep their transcripts, and which of those have changed."""

import os
import stat
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from forkyard.settings.toml_text import parsed, read_text, user_file
from forkyard.system import folders
from forkyard.system.environment import caller_environment
from forkyard.system.errors import ForkyardError
from forkyard.usage.transcripts.batch import Cursor


class UnreadFile(NamedTuple):
    backend: str
    stamp: str
    unread: int  # Bytes, as far as the size tells.
    cursor: Cursor
    modified: float


def transcript_folders() -> list[tuple[str, Path]]:
    """Each backend's folders, whether or not they exist, for every account in the settings."""
    environment = caller_environment()
    accounts = [environment, *(environment | added for added in _backends_variables())]
    homes = sorted((folders.data_path() / "sandboxes").glob("*/homes/*-*"))
    accounts += [{"HOME": str(home)} for home in homes]
    return list(dict.fromkeys(found for account in accounts for found in _folders(account)))


def _folders(environment: Mapping[str, str]) -> list[tuple[str, Path]]:
    def folder(variable: str, default: Path) -> Path:
        return Path(os.path.abspath(os.path.expanduser(environment.get(variable) or default)))

    home = folder("HOME", Path.home()) if os.name != "nt" else Path.home()
    codex = folder("CODEX_HOME", home / ".codex")
    return [
        ("claude", folder("CLAUDE_CONFIG_DIR", home / ".claude") / "projects"),
        ("claude", folder("XDG_CONFIG_HOME", home / ".config") / "claude" / "projects"),
        ("codex", codex / "sessions"),
        ("codex", codex / "archived_sessions"),
        ("gemini", folder("GEMINI_CLI_HOME", home) / ".gemini" / "tmp"),
        ("opencode", folder("XDG_DATA_HOME", home / ".local" / "share") / "opencode"),
    ]


def _backends_variables() -> Iterator[dict[str, str]]:
    """From the unchecked TOML, so that reading starts before pydantic has loaded."""
    with suppress(ForkyardError, AttributeError):  # The command itself says what is wrong.
        for backend in parsed(user_file(), read_text(user_file())).get("backends", {}).values():
            yield {name: str(value) for name, value in backend.get("env", {}).items()}


class Survey:
    """The files with something new in them, and the folders that could not be listed."""

    def __init__(self, cursors: Mapping[str, Cursor]) -> None:
        self.jobs: list[UnreadFile] = []
        self.problems: list[str] = []
        self.present: set[str] = set()
        self._visited: set[str] = set()
        for backend, folder in transcript_folders():
            for path in self._transcripts(backend, str(folder)):
                with suppress(OSError):  # Gone since it was listed, or a broken link.
                    self._consider(backend, path, cursors.get(stored_path(path)))

    def _consider(self, backend: str, path: str, known: Cursor | None) -> None:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            return
        self.present.add(stored_path(path))
        stamp = _stamp(status)
        if backend == "opencode":
            with suppress(OSError):
                log = os.stat(f"{path}-wal")
                stamp += f" {_stamp(log)}" if log.st_size else ""
        if not known:
            job = UnreadFile(backend, stamp, status.st_size, Cursor(path), status.st_mtime)
            self.jobs.append(job)
        elif known.stamp != stamp:
            grown = status.st_size - known.position
            unread = grown if grown > 0 else status.st_size
            cursor = known._replace(path=path)
            self.jobs.append(UnreadFile(backend, stamp, unread, cursor, status.st_mtime))

    def _transcripts(self, backend: str, folder: str) -> Iterator[str]:
        if backend == "opencode":
            for entry in self._entries(folder):
                if entry.name.startswith("opencode") and entry.name.endswith(".db"):
                    yield entry.path
        elif backend == "gemini":
            for entry in self._entries(folder):
                yield from self._walk(os.path.join(entry.path, "chats"), (".jsonl", ".json"))
        else:
            yield from self._walk(folder, (".jsonl", ".jsonl.zst"))

    def _walk(self, folder: str, suffixes: tuple[str, ...]) -> Iterator[str]:
        for entry in self._entries(folder):
            if entry.name.endswith(suffixes):
                yield entry.path
            elif entry.is_dir(follow_symlinks=False) or self._is_new_link(entry):
                yield from self._walk(entry.path, suffixes)

    def _is_new_link(self, entry: os.DirEntry[str]) -> bool:
        if not entry.is_symlink() or not os.path.isdir(entry.path):
            return False
        target = os.path.realpath(entry.path)
        is_new = target not in self._visited
        self._visited.add(target)
        return is_new

    def _entries(self, folder: str) -> list[os.DirEntry[str]]:
        try:
            with os.scandir(folder) as entries:
                return sorted(entries, key=lambda entry: entry.name)
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError as error:
            self.problems.append(f"Cannot read {stored_path(folder)}: {error.strerror}.")
            return []


def stored_path(path: str) -> str:
    """The path as text that SQLite can hold, even if its name is not UTF-8."""
    return path.encode(errors="backslashreplace").decode()


def _stamp(status: os.stat_result) -> str:
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ino}"
