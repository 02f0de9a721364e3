"""Reads a file that git ignores, which no tree has."""

from forkyard.diffs.files.reading import LARGEST_BYTES, File
from forkyard.diffs.model import Version
from forkyard.forks.git.checkout import Index
from forkyard.forks.records import Fork
from forkyard.forks.workspace import Workspace
from forkyard.hosts.git import nul_joined


def ignored_in(fork: Fork) -> list[str]:
    """A folder that is ignored as a whole is one path, which ends with a slash."""
    return Workspace(fork).ignored() if _is_there(fork) else []


def read_ignored(fork: Fork, path: str) -> File | None:
    """Git does the reading, on the fork's host, since it refuses a path that is behind a link."""
    if not _is_there(fork):
        return None
    workspace = Workspace(fork)
    git, files, whole = workspace.git, workspace.files, f"{fork.path}/{path}"
    is_ignored = git.attempt("check-ignore", "-z", "--stdin", stdin=nul_joined([f"./{path}"]))
    if is_ignored.exit_code or not files.exists(whole) or files.names_in(whole):
        return None
    if (size := files.size(whole)) > LARGEST_BYTES:
        return File(Version(path, "", "", size), None, is_ignored=True)
    # Such a file may hold secrets, so it is kept out of the repository's objects.
    with workspace.spare_path() as spare:
        files.write(f"{spare}/keep", b"")
        index = Index(git, f"{spare}/index", {"GIT_OBJECT_DIRECTORY": spare})
        index.add([path])
        if not (entry := index.entries().get(path)):
            return None
        mode, blob = entry.split()
        content = git.raw("cat-file", "blob", blob, env=index.env)
    return File(Version(path, mode, blob, len(content)), content, is_ignored=True)


def _is_there(fork: Fork) -> bool:
    return fork.status == "active" and not fork.is_resting and Workspace(fork).is_marked()
