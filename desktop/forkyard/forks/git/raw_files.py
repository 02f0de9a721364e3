"""Files into git and out again byte for byte, whatever line endings or filters the project sets."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from forkyard.forks.git.checkout import Index
from forkyard.forks.workspace import Workspace
from forkyard.hosts.git import DURABLE, Git
from forkyard.system.errors import ForkyardError
from forkyard.system.text import listing

_NO_CONVERSION = b"* -text -filter -ident !working-tree-encoding\n"


def store(workspace: Workspace, folder: str, paths: Collection[str]) -> str:
    """The tree of these files and links of `folder`, which is on the workspace's host."""
    with _empty_index(workspace, folder) as index:
        index.update(paths, "--add")
        # Git skips a name such as ".GIT" with only a warning.
        if skipped := sorted(set(paths).difference(index.fields("ls-files", "-z"))):
            raise ForkyardError(f"Git cannot save {listing(skipped)}. Rename or delete that first.")
        return index.tree()


def unpack(workspace: Workspace, tree: str, folder: str) -> None:
    with _empty_index(workspace, folder) as index:
        index.run("read-tree", tree)
        index.run("checkout-index", "--all", "--force")


def stored_entries(workspace: Workspace, paths: Collection[str]) -> dict[str, str]:
    """The "<mode> <object>" of those paths of the fork that are files or links, brought home."""
    with _present(workspace, paths) as index:
        workspace.provider.bring_home(workspace.fork, index.tree())
        return index.entries()


def replace(workspace: Workspace, paths: Collection[str], tree: str) -> None:
    """Delete these files of the fork, and write those of `tree`. No link is followed."""
    with _present(workspace, paths) as index:
        index.run("read-tree", "--reset", "-u", "--no-recurse-submodules", tree)


@contextmanager
def _present(workspace: Workspace, paths: Collection[str]) -> Iterator[Index]:
    with _empty_index(workspace, workspace.path) as index:
        # Unlike update-index, ls-files passes over a path that is a folder or behind a link.
        literal = [f":(literal){path}" for path in paths]
        found = index.fields("ls-files", "-z", "--others", "--", *literal) if paths else []
        index.update(set(found).intersection(paths), "--add")
        yield index


@contextmanager
def _empty_index(workspace: Workspace, folder: str) -> Iterator[Index]:
    # Only info/attributes outranks the project's own, and worktrees share that file. So this is
    # another repository, which borrows the objects.
    anywhere = Git(workspace.git_folder, workspace.git.host)
    asked = ("--show-object-format", "--path-format=absolute", "--git-path", "objects")
    named = {"GIT_DIR": workspace.git_folder}  # With safe.bareRepository, git refuses to find it.
    hashing, objects = anywhere.text("rev-parse", *asked, env=named).split("\n", 1)
    with workspace.spare_path() as spare:
        anywhere.raw("init", "-q", "--bare", "--template=", f"--object-format={hashing}", spare)
        if os.name != "nt":  # A link comes back as one, whatever the user's config says.
            anywhere.raw("config", "--file", f"{spare}/config", "core.symlinks", "true")
        workspace.files.write(f"{spare}/info/attributes", _NO_CONVERSION)
        env = {"GIT_DIR": spare, "GIT_WORK_TREE": folder, "GIT_OBJECT_DIRECTORY": objects}
        yield Index(Git(folder, workspace.git.host), f"{spare}/index", env | DURABLE)
