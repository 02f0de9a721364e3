"""What a fork's folder holds: the part that a snapshot keeps, and the rest."""

import stat
from dataclasses import dataclass
from pathlib import PurePath

from forkyard.forks.freeze.ignored import kept_in_snapshot
from forkyard.forks.git.checkout import GITLINK
from forkyard.forks.git.worktrees import list_worktrees
from forkyard.forks.workspace import Workspace
from forkyard.hosts.files import folders_of
from forkyard.hosts.git import Git

_STATUS = ("status", "--porcelain", "-unormal", "--ignore-submodules=none")
_TIPS = ("HEAD", "--branches", "refs/stash")
_UNPUSHED = ("rev-list", "-n1", "--ignore-missing", *_TIPS, "--not", "--remotes")


@dataclass(frozen=True)
class Contents:
    modes: dict[str, int]  # Of every file, link and folder that is kept.
    ignored: list[str]
    spared: list[str]  # The ignored files and folders that are kept all the same.
    nested: list[str]  # Repositories inside it, submodules too. Their files are not kept.

    @property
    def not_kept(self) -> list[str]:
        ignored = (path for path in self.ignored if path not in self.spared)
        return sorted([*ignored, *(f"{path}/" for path in self.nested)])


def contents_of(workspace: Workspace) -> Contents:
    return contents_at(workspace, workspace.path, workspace.ignored(), kept_in_snapshot(workspace))


def contents_at(
    workspace: Workspace, folder: str, ignored: list[str], spared: list[str]
) -> Contents:
    closed = {path.rstrip("/") for path in ignored if path not in spared}
    modes = workspace.files.walk(folder, closed)
    nested = sorted(p.removesuffix("/.git") for p in modes.keys() - closed if p.endswith("/.git"))
    inside = tuple(f"{path}/" for path in nested)
    kept = {
        path: mode
        for path, mode in modes.items()
        if path != ".git" and path not in closed and not path.startswith(inside)
        if stat.S_IFMT(mode) in (stat.S_IFREG, stat.S_IFLNK, stat.S_IFDIR)
    }
    for outer in closed.intersection(above for path in spared for above in folders_of(path)):
        for name, mode in workspace.files.walk(f"{folder}/{outer}").items():
            path = f"{outer}/{name}"
            is_spared = path in spared or any(f"{f}/" in spared for f in folders_of(path))
            if is_spared and stat.S_IFMT(mode) in (stat.S_IFREG, stat.S_IFLNK):
                kept[path] = mode
    return Contents(kept, ignored, spared, nested)


def nested_with_work(workspace: Workspace, contents: Contents) -> list[str]:
    """The nested repositories with edits, or with commits that no remote has."""
    nested = [path for path in contents.nested if _holds_work(workspace, path)]
    return [*nested, *_edited_worktrees(workspace, contents), *_shelved_submodules(workspace)]


def _edited_worktrees(workspace: Workspace, contents: Contents) -> list[str]:
    """Agents make worktrees of their own in ignored folders, such as .claude/worktrees."""
    inside = [
        PurePath(worktree.path).relative_to(workspace.path).as_posix()
        for worktree in list_worktrees(workspace.git)
        if PurePath(workspace.path) in PurePath(worktree.path).parents
    ]
    return [
        path
        for path in inside
        if path not in contents.nested and workspace.files.exists(f"{workspace.path}/{path}/.git")
        if Git(f"{workspace.path}/{path}", workspace.host).raw(*_STATUS)
    ]


def _shelved_submodules(workspace: Workspace) -> list[str]:
    """After `git rm` or `deinit`, a submodule's commits are only in the fork's git folder."""
    root = f"{workspace.git_folder}/modules"
    if not workspace.files.exists(root):
        return []
    paths = workspace.files.walk(root)
    names = [path.removesuffix("/objects") for path in paths if path.endswith("/objects")]
    listed = workspace.git.fields("ls-tree", "-r", "-z", workspace.fork.base_commit)
    pinned = [line.split()[2] for line in listed if line.startswith(GITLINK)]
    found = []
    for name in sorted(name for name in names if f"{name}/HEAD" in paths):
        git = Git(folder := f"{root}/{name}", workspace.git.host)
        checkout = git.maybe("config", "--file", "config", "core.worktree")
        if not (checkout and workspace.files.exists(f"{folder}/{checkout}/.git")):
            env = {"GIT_DIR": folder, "GIT_WORK_TREE": folder}
            found += [folder] if git.raw(*_UNPUSHED, *pinned, "--", env=env) else []
    return found


def _holds_work(workspace: Workspace, path: str) -> bool:
    git = Git(f"{workspace.path}/{path}", workspace.host)
    way_up = git.attempt("rev-parse", "--show-cdup")
    if way_up.exit_code or way_up.stdout.strip():
        return True  # Git cannot read it, so nothing is known about it.
    # The commit that the project pins was fetched from somewhere, if not from a branch.
    pinned = workspace.git.maybe(
        "rev-parse", "-q", "--verify", f"{workspace.fork.base_commit}:{path}"
    )
    return bool(git.raw(*_STATUS) or git.raw(*_UNPUSHED, *([pinned] if pinned else []), "--"))
