"""One file of a tree."""

from typing import NamedTuple

from forkyard.diffs.model import SUBMODULE_MODE, Version
from forkyard.hosts.git import Git
from forkyard.system.errors import BadInputError

LARGEST_BYTES = 10_000_000


class File(NamedTuple):
    version: Version
    content: bytes | None  # None for a submodule, or over the limit. A link's is its target.
    is_ignored: bool = False  # By git, so it is no part of the tree.


def read_file(repo: str, tree: str, path: str) -> File | None:
    if "\0" in path or not {"", ".", ".."}.isdisjoint(path.split("/")):
        raise BadInputError(f'"{path}" is not a path inside the fork.')
    git = Git(repo)
    listed = git.fields("ls-tree", "-z", "-l", tree, "--", f":(literal){path}")
    mode, kind, blob, size = listed[0].partition("\t")[0].split() if listed else ("", "", "", "")
    if mode == SUBMODULE_MODE:
        return File(Version(path, mode, blob), None)
    if kind != "blob":
        return None
    version = Version(path, mode, blob, int(size))
    return File(version, git.raw("cat-file", "blob", blob) if int(size) <= LARGEST_BYTES else None)
