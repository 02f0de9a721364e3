"""One file of a tree."""

from typing import NamedTuple

from forkyard.diffs.model import SUBMODULE_MODE, Version
from forkyard.hosts.git import Git
from forkyard.system.errors import BadInputError

LARGEST_BYTES = 10_000_000


class File(NamedTuple):
    version: Version
    content: bytes | None  # None for a submodule, or over the limit. A link's is its target.


def read_file(repo: str, tree: str, path: str) -> File:
    git = Git(repo)
    is_plain = "\0" not in path and {"", ".", ".."}.isdisjoint(path.split("/"))
    listed = git.fields("ls-tree", "-z", "-l", tree, "--", f":(literal){path}") if is_plain else []
    mode, kind, blob, size = listed[0].partition("\t")[0].split() if listed else ("", "", "", "")
    if mode == SUBMODULE_MODE:
        return File(Version(path, mode, blob), None)
    if kind != "blob":
        raise BadInputError(f"The run has no file {path}.")
    version = Version(path, mode, blob, int(size))
    return File(version, git.raw("cat-file", "blob", blob) if int(size) <= LARGEST_BYTES else None)
