"""The few things done to a fork's files that git cannot do. No link is ever followed."""

import errno
import os
import shutil
import stat
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from forkyard.system.files import replace_file
from forkyard.system.windows.paths import extended


class Files(Protocol):
    """Paths are the host's own, joined with "/". A failure raises OSError or ForkyardError."""

    def exists(self, path: str) -> bool: ...

    def names_in(self, folder: str) -> list[str]:
        """The names in a folder; none if there is no such folder."""

    def walk(self, folder: str, closed: Collection[str] = ()) -> dict[str, int]:
        """Each relative path's st_mode. It enters no folder that is in `closed` or is a .git."""

    def size(self, folder: str) -> int:
        """Bytes on disk, of a folder or a file."""

    def write(self, path: str, content: bytes) -> None:
        """Write a file, and make its folders."""

    def copy(self, path: str, to: str) -> None:
        """Keep its modification time: git trusts an index by it."""

    def rename(self, path: str, to: str) -> None:
        """In one step. The folder that holds `to` is made if need be."""

    def set_modes(self, folder: str, modes: Mapping[str, int]) -> None:
        """Set permissions from st_mode values, in the order given. Missing folders are made."""

    def delete(self, path: str) -> None:
        """A file or a whole folder, read-only or not. It need not exist."""


def mode_of(path: str | Path) -> int:
    """Like lstat, but a Windows junction is a link too."""
    found = os.lstat(extended(path))
    if sys.platform == "win32" and found.st_reparse_tag == stat.IO_REPARSE_TAG_MOUNT_POINT:
        return stat.S_IFLNK
    return found.st_mode


def is_link(path: str | Path) -> bool:
    return os.path.lexists(extended(path)) and stat.S_ISLNK(mode_of(path))


def is_behind_link(folder: str | Path, path: str) -> bool:
    """Whether a file written at this relative path could land outside `folder`."""
    return any(is_link(Path(folder, part)) for part in Path(path).parents[:-1])


def folders_of(path: str) -> list[str]:
    """The folders that lead to a relative path, outermost first."""
    return [path[:at] for at, letter in enumerate(path) if letter == "/"]


def walk(folder: str, closed: Collection[str] = ()) -> Iterator[tuple[str, int]]:
    """Relative paths with their modes, each folder before what it holds."""
    pending = [""]
    while pending:
        prefix = pending.pop()
        for name in os.listdir(extended(f"{folder}/{prefix}")):
            path = prefix + name
            with suppress(FileNotFoundError):
                mode = mode_of(f"{folder}/{path}")
                yield path, mode
                if stat.S_ISDIR(mode) and name != ".git" and path not in closed:
                    pending.append(f"{path}/")


class LocalFiles:
    def exists(self, path: str) -> bool:
        return os.path.lexists(extended(path))

    def names_in(self, folder: str) -> list[str]:
        return os.listdir(folder) if os.path.isdir(folder) else []

    def walk(self, folder: str, closed: Collection[str] = ()) -> dict[str, int]:
        return dict(walk(folder, closed))

    def size(self, folder: str) -> int:
        if os.path.isfile(folder) or is_link(folder):
            return os.lstat(folder).st_size
        total = 0
        for root, inner, names in os.walk(extended(folder)):
            inner[:] = [name for name in inner if not is_link(os.path.join(root, name))]
            for name in names:
                with suppress(OSError):
                    found = os.lstat(os.path.join(root, name))
                    if sys.platform == "win32":
                        total += found.st_size
                    else:
                        total += found.st_blocks * 512
        return total

    def write(self, path: str, content: bytes) -> None:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_bytes(content)

    def copy(self, path: str, to: str) -> None:
        # Git may replace the file at any time, so its time is read from the one that is open.
        with open(path, "rb") as old, open(to, "wb") as new:
            found = os.fstat(old.fileno())
            shutil.copyfileobj(old, new)
        os.utime(to, ns=(found.st_atime_ns, found.st_mtime_ns))

    def rename(self, path: str, to: str) -> None:
        Path(to).parent.mkdir(exist_ok=True)
        replace_file(path, to)

    def set_modes(self, folder: str, modes: Mapping[str, int]) -> None:
        for name, mode in modes.items():
            path = Path(extended(Path(folder, name)))
            if stat.S_ISDIR(mode):
                path.mkdir(parents=True, exist_ok=True)
            path.chmod(stat.S_IMODE(mode))

    def delete(self, path: str) -> None:
        pending, emptied = [extended(path)], []
        while pending:
            path = pending.pop()
            with suppress(FileNotFoundError):
                mode = mode_of(path)
                if stat.S_ISDIR(mode):
                    if os.path.ismount(path):
                        raise OSError(errno.EBUSY, "Another disk is mounted here", path)
                    if mode & 0o700 != 0o700:
                        os.chmod(path, 0o700)
                    pending += [os.path.join(path, name) for name in os.listdir(path)]
                    emptied.append(path)
                    continue
                if sys.platform == "win32" and stat.S_ISREG(mode):
                    os.chmod(path, stat.S_IWRITE)
                os.unlink(path)
        for folder in reversed(emptied):
            with suppress(FileNotFoundError):
                os.rmdir(folder)
