"""Finds the files, and their lines, that a message or a log names."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

_LINE = r"""(?::|\#L|\(|"?,\ line\ |:\[)(?P<line>\d{1,9})(?:[:,-]L?\d+)?"""
_PART = r"[\w./\\@+~$-]"
_PLACE = re.compile(
    rf"(?<!{_PART})(?P<path>(?:[A-Za-z]:(?=[\\/]))?{_PART}*[\w+])(?:{_LINE})?", re.VERBOSE
)
_WHOLE = re.compile(rf"(?:file://)?(?P<path>.+?)(?:{_LINE}\)?)?", re.VERBOSE)
_LONGEST_TEXT = 10_000


class Place(NamedTuple):
    path: str
    line: int = 0

    def __str__(self) -> str:
        return f"{self.path}:{self.line}" if self.line else self.path


class Names:
    """A run's files. `folder` is its fork's, which absolute paths start with."""

    def __init__(self, paths: Iterable[str] = (), folder: str = "") -> None:
        self.folder = folder
        self._paths = frozenset(paths)
        self._by_name: dict[str, list[str]] = {}
        for path in self._paths:
            self._by_name.setdefault(path.rpartition("/")[2], []).append(path)
        self._root = folder.replace("\\", "/") + "/" if folder else ""

    def __bool__(self) -> bool:
        return bool(self._paths)

    def place(self, text: str) -> Place | None:
        """What all of `text` names, such as a link's address."""
        if text in self._paths:
            return Place(text)
        found = _WHOLE.fullmatch(text[:_LONGEST_TEXT])
        path = self._resolve(found["path"]) if found else None
        return Place(path, int(found["line"] or 0)) if found and path else None

    def places_in(self, text: str) -> Iterator[tuple[int, int, Place]]:
        """Each with its start and its end."""
        # Blanked, as the folder may have spaces or other characters that end a path.
        for folder in (self.folder + "\\", self._root) if self.folder else ():
            text = text.replace(folder, "./".rjust(len(folder)))
        for found in _PLACE.finditer(text[:_LONGEST_TEXT]):
            word = found["path"]
            # A file can be called "test" or "build", and most such words mean no file.
            if (found["line"] or "." in word or "/" in word) and (path := self._resolve(word)):
                start = found.start() + (2 if word.startswith("./") else 0)
                yield start, found.end(), Place(path, int(found["line"] or 0))

    def _resolve(self, written: str) -> str | None:
        path = written.replace("\\", "/")
        is_exact = path.startswith((self._root or "./", "./"))
        path = posixpath.normpath(path.removeprefix(self._root))
        if path in self._paths:
            return path
        # A tool that runs in a subfolder prints only the end of a path.
        named = () if is_exact else self._by_name.get(path.rpartition("/")[2], ())
        ending_so = [each for each in named if each.endswith(f"/{path}")]
        return ending_so[0] if len(ending_so) == 1 else None
