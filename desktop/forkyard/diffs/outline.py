"""The changed files as a tree, flattened into rows."""

from itertools import groupby
from typing import NamedTuple


class OutlineRow(NamedTuple):
    name: str
    depth: int
    file: int  # -1 for a folder.
    path: str


class Outline(NamedTuple):
    entries: list[OutlineRow]
    row_of_file: dict[int, int]

    @classmethod
    def of(cls, entries: list[OutlineRow]) -> "Outline":
        return cls(entries, {entry.file: at for at, entry in enumerate(entries)})

    def without(self, closed: set[str]) -> "Outline":
        """The rows that are left once these folders are closed."""
        if not closed:
            return self
        entries, hidden = [], None
        for entry in self.entries:
            if not (hidden and entry.path.startswith(hidden)):
                entries.append(entry)
                hidden = entry.path if entry.path in closed else None
        return self.of(entries)


def outline(paths: list[str], guided: int = 0) -> list[OutlineRow]:
    """The first `guided` paths are a plain list, and the rest are in tree order.

    Folders that hold nothing but one folder share a row.
    """
    parts = [path.split("/") for path in paths]
    entries = [OutlineRow(path, 0, at, path) for at, path in enumerate(paths[:guided])]
    # A stack, since a path can be deeper than Python's recursion limit.
    waiting = _children(parts, list(range(guided, len(paths))), 0, 0)
    while waiting:
        files, level, depth = waiting.pop()
        first, last = parts[files[0]], parts[files[-1]]
        if len(first) == level + 1:
            entries.append(OutlineRow(first[-1], depth, files[0], paths[files[0]]))
            continue
        end = level + 1
        while end < min(len(first), len(last)) - 1 and first[end] == last[end]:
            end += 1
        entries.append(
            OutlineRow("/".join(first[level:end]), depth, -1, "/".join(first[:end]) + "/")
        )
        waiting += _children(parts, files, end, depth + 1)
    return entries


def _children(
    parts: list[list[str]], files: list[int], level: int, depth: int
) -> list[tuple[list[int], int, int]]:
    groups = groupby(files, lambda file: (parts[file][level], len(parts[file]) == level + 1))
    return [(list(group), level, depth) for _, group in groups][::-1]
