"""Matches a repository's paths against the files, folders and globs of a setting."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import product


def matches(path: str, entries: Sequence[str]) -> bool:
    """An entry is a file, a folder or a glob, from the repository's root."""
    for entry in entries:
        root = posixpath.normpath(entry.replace("\\", "/")).strip("/")
        if root in (".", "", path) or path.startswith(f"{root}/"):
            return True
        if any(fnmatchcase(path, glob) for glob in _with_and_without_any_folder(root)):
            return True
    return False


def _with_and_without_any_folder(glob: str) -> Iterator[str]:
    """`**/` stands for no folder too, which fnmatch does not know."""
    first, *rest = re.split(r"(?<![^/])\*\*/", glob, maxsplit=8)
    for gaps in product(("**/", ""), repeat=len(rest)):
        yield first + "".join(gap + part for gap, part in zip(gaps, rest, strict=True))
