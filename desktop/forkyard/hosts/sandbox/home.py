"""The home folder that commands in the sandbox have instead of the user's.

Those commands can change it at any moment, so no link in it is ever followed from out here.
"""

import os
import stat
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

from forkyard.hosts.access import SignIn
from forkyard.system.errors import ForkyardError

_SYNC_SECONDS = 0.25
_LARGEST_SIGN_IN = 1_000_000
_NO_LINK = _NO_WAIT = 0
if sys.platform != "win32":
    _NO_LINK, _NO_WAIT = os.O_NOFOLLOW, os.O_NONBLOCK


class Home:
    def __init__(self, path: Path) -> None:
        self.path = path
        path.mkdir(mode=0o700, parents=True, exist_ok=True)

    def write(self, name: str, content: bytes) -> None:
        with suppress(OSError), self._folder_of(name) as (folder, leaf):
            new = f".{leaf}.{os.urandom(4).hex()}"
            made = os.open(new, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder)
            with open(made, "wb", buffering=0) as file:
                file.write(content)
            os.rename(new, leaf, src_dir_fd=folder, dst_dir_fd=folder)

    def read(self, name: str, limit: int = _LARGEST_SIGN_IN) -> bytes | None:
        """A plain file's content."""
        with (
            suppress(OSError),
            self._folder_of(name) as (folder, leaf),
            open(os.open(leaf, _NO_LINK | _NO_WAIT, dir_fd=folder), "rb") as file,
        ):
            if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                return file.read(limit)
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
def sharing_sign_in(home: Home, files: Mapping[str, SignIn]) -> Iterator[None]:
    """Keep the private copies current, and delete them when the agent has ended.

    Nothing goes the other way, so no command in the sandbox can change the user's sign-in.
    """

    def keep_up(name: str, current: SignIn) -> None:
        was_missing = False
        while not done.wait(_SYNC_SECONDS):
            with suppress(OSError, ForkyardError):
                content = current()
                # A file that is being rewritten is empty for a moment.
                if content or was_missing:
                    hand_in(name, content)
                was_missing = not content

    def hand_in(name: str, content: bytes | None) -> None:
        with writing:
            if not content or done.is_set():
                home.delete(name)
            elif home.read(name) != content:
                home.write(name, content)

    done, writing = threading.Event(), threading.Lock()
    try:
        for name, current in files.items():
            hand_in(name, current())
            threading.Thread(target=keep_up, args=(name, current), daemon=True).start()
        yield
    finally:
        done.set()  # The threads are not awaited: one may be in the middle of a renewal.
        for name in files:
            hand_in(name, None)
