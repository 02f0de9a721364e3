"""Fills a private home, once for all the commands that use it at one time."""

import os
import threading
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from forkyard.hosts.access import AgentNeeds
from forkyard.hosts.sandbox.caches import CACHES, folder_name
from forkyard.hosts.sandbox.home import Home, sharing_sign_in

_users: Counter[Path] = Counter()
_open: dict[Path, ExitStack] = {}
_guard = threading.Lock()


@dataclass(frozen=True)
class Furniture:
    needs: AgentNeeds
    files: Mapping[str, bytes]
    visible: Sequence[Path]  # Those in the user's home get a link at the same place.
    caches: Path | None


@contextmanager
def furnished(path: Path, furniture: Furniture) -> Iterator[None]:
    with _guard:
        if not _users[path]:
            _open[path] = _furnish(Home(path), furniture)
        _users[path] += 1
    try:
        yield
    finally:
        with _guard:
            _users[path] -= 1
            if not _users[path]:
                _open.pop(path).close()


def _furnish(home: Home, furniture: Furniture) -> ExitStack:
    needs, stack = furniture.needs, ExitStack()
    for name, real in needs.settings.items():
        home.delete(name)  # The user may have deleted it, with a key or a gateway in it.
        with suppress(OSError):
            home.link_each(name, real) if real.is_dir() else home.write(name, real.read_bytes())
    for name, content in {**furniture.files, **needs.files}.items():
        home.write(name, content)
    if needs.sign_in:
        stack.enter_context(sharing_sign_in(home, needs.sign_in))
    own = Path.home()
    linked = {
        path.relative_to(own).as_posix(): path
        for path in furniture.visible
        if own in path.parents and path.exists()
    }
    if caches := furniture.caches:
        caches.mkdir(parents=True, exist_ok=True)
        for name in CACHES:
            cache = caches / folder_name(name)
            if name not in linked and os.path.realpath(home.path / name) != str(cache):
                Home(caches).write(f"{cache.name}/.keep", b"")
                if (home.path / name).is_symlink():
                    home.delete(name)
                home.link(name, cache)
    for name, path in linked.items():
        home.link(name, path)
    return stack
