"""Which files a command in the sandbox sees. A path is the same inside and outside."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path


class Access(IntEnum):
    """The deepest path's access applies. For one path, the highest does."""

    HIDDEN = 0
    READ = 1
    WRITE = 2
    LOCKED = 3  # Read-only, though it lies in a writable folder.


@dataclass
class View:
    """What is not named is hidden."""

    paths: dict[Path, Access] = field(default_factory=dict)  # With their links resolved.
    links: dict[Path, str] = field(default_factory=dict)  # Those that lead to `paths`.
    pinned: list[Path] = field(default_factory=list)  # Writable folders that cannot be renamed.
    covers: dict[Path, Path] = field(default_factory=dict)  # A file that shows another's content.

    def add(self, access: Access, *paths: Path) -> None:
        for path in filter(os.path.exists, paths):
            real = Path(os.path.realpath(path))
            self.paths[real] = max(access, self.paths.get(real, access))
            if real != path and access != Access.HIDDEN:
                self.links.update(_links_on_the_way(path))

    def access_above(self, path: Path) -> Access:
        """What the folders that hold `path` would give it."""
        return next((self.paths[at] for at in path.parents if at in self.paths), Access.HIDDEN)

    def outermost_first(self) -> list[tuple[Path, Access]]:
        return sorted(self.paths.items(), key=lambda item: len(item[0].parts))


def _links_on_the_way(path: Path) -> Iterator[tuple[Path, str]]:
    for step in filter(os.path.islink, (*reversed(path.parents), path)):
        link = Path(os.path.realpath(step.parent), step.name)
        yield link, (target := os.readlink(link))
        yield from _links_on_the_way(link.parent / target)
