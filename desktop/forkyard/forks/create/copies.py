"""The ignored files, such as .env, that a fork gets from the user's checkout."""

import hashlib
import os
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path, PurePath

from forkyard.forks.create.included import included_files
from forkyard.forks.providers.worktree import is_worktree
from forkyard.forks.workspace import Workspace
from forkyard.hosts.files import is_behind_link, walk
from forkyard.system.errors import BadInputError


def chosen_files(source: Path, patterns: list[str]) -> list[str]:
    """The files of `.worktreeinclude` and `fork.copy`, with all that a named folder holds."""
    found = included_files(source)
    for pattern in patterns:
        shape = PurePath(pattern)
        if shape.anchor or not shape.parts or {"..", ".git"}.intersection(shape.parts):
            raise BadInputError(f'fork.copy: "{pattern}" must be a path inside the project.')
        try:
            matches = [source / shape] if (source / shape).exists() else list(source.glob(pattern))
        except ValueError as error:
            raise BadInputError(
                f'fork.copy: "{pattern}" is not a valid pattern: {error}.'
            ) from None
        for match in matches:
            found += [match / path for path, _ in walk(str(match))] if match.is_dir() else [match]
    paths = (path.relative_to(source) for path in found if path.is_file() or path.is_symlink())
    is_foreign = cache(lambda folder: is_worktree(source / folder))
    own = (path for path in paths if not any(map(is_foreign, path.parents[:-1])))
    return sorted({path.as_posix() for path in own if ".git" not in path.parts})


def copy_files(workspace: Workspace, paths: Sequence[str], copied_at_ns: int) -> list[str]:
    """Earlier copies are replaced, unless someone has edited them since. Returns warnings."""
    # A tracked file that the fork lacks was deleted there, or is not of its commit.
    tracked = {*workspace.source.fields("ls-files", "-z"), *workspace.git.fields("ls-files", "-z")}
    untracked = [path for path in paths if path not in tracked]
    for path in untracked if workspace.fork.is_on_disk else ():
        copy = Path(workspace.path, path)
        is_own_file = copy.is_file() and not is_behind_link(workspace.path, path)
        if is_own_file and changed_at(copy.lstat()) <= copied_at_ns:
            copy.unlink()
    return workspace.provider.copy_in(workspace.fork, untracked)


def changed_at(found: os.stat_result) -> int:
    """Installers keep a file's modification time, but cannot set its ctime."""
    return max(found.st_mtime_ns, found.st_ctime_ns)


def content_digest(path: Path) -> str:
    if not path.is_file():  # A link to a folder, or to nothing.
        return os.readlink(path)
    found = path.stat()
    return _digest(path, found.st_size, changed_at(found))


@lru_cache(100_000)
def _digest(path: Path, size: int, changed_ns: int) -> str:
    """The size and the time are only the cache's key."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
