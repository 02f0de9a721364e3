"""Follows a line from one tree to another, so that a comment stays with its code."""

from functools import lru_cache

from forkyard.diffs.document import read_patch
from forkyard.diffs.model import Comparison
from forkyard.diffs.patches import Edit
from forkyard.hosts.git import GitError


def follow_line(comparison: Comparison, path: str, line: int) -> int | None:
    """The line's number in the new tree, or None if it was changed or removed."""
    if comparison.old == comparison.new:
        return line
    if (edits := _edits(comparison, path)) is None:
        return None
    shift = 0
    for edit in edits:
        if line < edit.old:
            break
        if line < edit.old + edit.removed:
            return None
        shift += edit.added - edit.removed
    return line + shift


@lru_cache(maxsize=256)
def _edits(comparison: Comparison, path: str) -> list[Edit] | None:
    try:
        return next(iter(read_patch(comparison, [path]).edits.values()), [])
    except GitError:  # A live tree has no ref, so git may have pruned it.
        return None
