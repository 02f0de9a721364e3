"""The home folder that commands in the sandbox have instead of the user's.

Those commands can change it at any moment, so no link in it is ever followed from out here.
"""

import json
import os
import stat
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

from forkyard.system.files import write_atomically

_SYNC_SECONDS = 0.5
_LARGEST_SIGN_IN = 1_000_000
_NO_LINK = _NO_WAIT = 0
if sys.platform != "win32":
    _NO_LINK, _NO_WAIT = os.O_NOFOLLOW, os.O_NONBLOCK


class Home:
    def __init__(self, path: Path) -> None:
        self.path = path
        path.mkdir(mode=0o700, parents=True, exist_ok=True)

    def write(self, name: str, content: bytes, modified: int | None = None) -> None:
        with suppress(OSError), self._folder_of(name) as (folder, leaf):
            new = f".{leaf}.{os.urandom(4).hex()}"
            made = os.open(new, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder)
            with open(made, "wb", buffering=0) as file:
                file.write(content)
                if modified:
                    os.utime(made, ns=(modified, modified))
            os.rename(new, leaf, src_dir_fd=folder, dst_dir_fd=folder)

    def read(self, name: str) -> tuple[bytes, int] | None:
        """A plain file's content, and when it was modified."""
        with (
            suppress(OSError),
            self._folder_of(name) as (folder, leaf),
            open(os.open(leaf, _NO_LINK | _NO_WAIT, dir_fd=folder), "rb") as file,
        ):
            if stat.S_ISREG((found := os.fstat(file.fileno())).st_mode):
                return file.read(_LARGEST_SIGN_IN), found.st_mtime_ns
        return None

    def delete(self, name: str) -> None:
        with suppress(OSError), self._folder_of(name) as (folder, leaf):
            os.unlink(leaf, dir_fd=folder)

    def link(self, name: str, target: Path) -> None:
        """Where there is a folder already, it gets a link to each thing in `target`."""
        with suppress(OSError), self._folder_of(name) as (folder, leaf):
            try:
                os.symlink(target, leaf, dir_fd=folder)
            except FileExistsError:
                if stat.S_ISDIR(os.lstat(leaf, dir_fd=folder).st_mode):
                    self.link_each(name, target)

    def link_each(self, name: str, target: Path) -> None:
        for child in target.iterdir():
            self.link(f"{name}/{child.name}", child)

    @contextmanager
    def _folder_of(self, name: str) -> Iterator[tuple[int, str]]:
        *steps, leaf = PurePosixPath(name).parts
        folder = os.open(self.path, os.O_RDONLY)
        try:
            for step in steps:
                with suppress(FileExistsError):
                    os.mkdir(step, 0o700, dir_fd=folder)
                inner = os.open(step, _NO_LINK | _NO_WAIT, dir_fd=folder)
                os.close(folder)
                folder = inner
            yield folder, leaf
        finally:
            os.close(folder)


@contextmanager
def sharing_sign_in(home: Home, files: Mapping[str, Path]) -> Iterator[None]:
    """A copy would die when its token is renewed, and a mounted file refuses a rename.

    So each side gets the other's renewal at once. The private copy goes when the agent has ended.
    """

    def sync() -> None:
        for name, real in files.items():
            with suppress(OSError):
                _sync(home, name, real)

    def keep_up() -> None:
        while not done.wait(_SYNC_SECONDS):
            sync()

    done, keeper = threading.Event(), threading.Thread(target=keep_up, daemon=True)
    sync()
    keeper.start()
    try:
        yield
    finally:
        done.set()
        keeper.join()
        sync()
        for name in files:
            home.delete(name)


def _sync(home: Home, name: str, real: Path) -> None:
    if not real.exists():  # The user has signed out.
        home.delete(name)
        return
    modified, content, private = real.stat().st_mtime_ns, real.read_bytes(), home.read(name)
    if private and private[0] == content:
        return
    if not private or private[1] <= modified:
        home.write(name, content, modified)
    elif _is_whole(private[0], like=content):
        write_atomically(real, private[0])
        os.utime(real, ns=(private[1], private[1]))


def _is_whole(content: bytes, like: bytes) -> bool:
    """It may be half written."""
    try:
        return isinstance(json.loads(content), dict)
    except ValueError:
        return bool(content) and not like.lstrip().startswith(b"{")
