"""Runs the user's pre-commit hook in a fork, which then looks as just before `git commit`."""

import shlex
import stat
from collections.abc import Iterator
from contextlib import contextmanager

from forkyard.forks.git.checkout import Index, entries_in
from forkyard.forks.git.commits import stand_in
from forkyard.forks.git.trees import with_entries
from forkyard.forks.hooks.borrowing import FOLDER, Borrowed, borrow, commands_git, put_back
from forkyard.forks.hooks.standing_in import StandIns, stand_ins
from forkyard.forks.hooks.users import Hook, UsersFile, find_hook
from forkyard.forks.sandbox.hook_tools import HookTools, hook_tools
from forkyard.forks.workspace import Workspace
from forkyard.hosts.interface import Host

NAME = "pre-commit"
_COMMAND = f"git -c core.hooksPath={FOLDER}/start hook run {NAME}"
_NO_LEFTHOOK = b'echo "Can\'t find lefthook in PATH"'  # After which its script passes.


@contextmanager
def staged_for_hook(workspace: Workspace, base: str, tree: str) -> Iterator[tuple[Host, str]]:
    """Yields the host and the command line that run the hook. The fork's files are `tree`.

    HEAD is `base` and the whole change is staged, whatever the author committed or staged.
    """
    put_back(workspace)
    if not (hook := find_hook(workspace.source, NAME)):
        yield workspace.host, f"echo The repository has no {NAME} hook now."
        return
    tools = hook_tools(workspace.host, hook)
    try:
        staged = _borrow(workspace, stand_ins(workspace, hook, base, tree), base, tree)
        _add_folder(workspace, _files(workspace, hook, tools), staged)
        yield tools.host, _COMMAND
    finally:
        put_back(workspace)


def _borrow(workspace: Workspace, files: StandIns, base: str, tree: str) -> str:
    """Returns the tree to stage."""
    source, head, own, users = workspace.source, base, "", ""
    if files.users:
        own, users = (with_entries(source, None, each) for each in (files.own, files.users))
        known = entries_in(source, base).keys() | entries_in(source, tree).keys()
        # In HEAD too, so that the hook takes none of them for a part of the change.
        if tracked := {path: entry for path, entry in files.users.items() if path in known}:
            head = stand_in(source, with_entries(source, base, tracked), base)
            tree = with_entries(source, tree, tracked)
    for each in (head, tree):
        workspace.provider.send(workspace.fork, each)
    printed = commands_git(workspace).maybe("rev-parse", "HEAD", "--symbolic-full-name", "HEAD")
    commit, ref = printed.split() if printed else ("", f"refs/heads/{workspace.fork.branch}")
    was = "" if commit == head else commit if ref == "HEAD" else ref
    borrow(workspace, Borrowed(list(files.own), own, was), users, head)
    return tree


def _files(workspace: Workspace, hook: Hook, tools: HookTools) -> dict[str, UsersFile]:
    own = shlex.quote(f"{workspace.path}/{FOLDER}")
    script = hook.place_in_checkout or f"{FOLDER}/hooks/{NAME}"
    start = [
        "#!/bin/sh",
        f"own={own}",
        'export GIT_INDEX_FILE="$own/index" GIT_EDITOR=:',
        # The user may commit with these on the PATH.
        'export PATH="$PATH:$PWD/.venv/bin:$PWD/node_modules/.bin"',
        *tools.lines,
        f'exec "$PWD"/{shlex.quote(script)}',
    ]
    copies = {
        f"hooks/{path}": UsersFile(
            file.content.replace(_NO_LEFTHOOK, _NO_LEFTHOOK + b"; exit 127"), file.is_executable
        )
        for path, file in hook.outside_files.items()
    }
    return {
        ".gitignore": UsersFile(b"*\n"),
        f"start/{NAME}": UsersFile("\n".join([*start, ""]).encode(errors="surrogateescape"), True),
        **copies,
        **{name: UsersFile(content) for name, content in tools.files.items()},
    }


def _add_folder(workspace: Workspace, files: dict[str, UsersFile], staged: str) -> None:
    """It is made beside the fork, where no sandboxed program can put a link in the way."""
    made, disk = workspace.beside("hook"), workspace.files
    for path, file in files.items():
        disk.write(f"{made}/{path}", file.content)
    disk.set_modes(made, {p: stat.S_IFREG | 0o755 for p, f in files.items() if f.is_executable})
    index = Index(workspace.git, f"{made}/index")
    disk.copy(f"{workspace.git_folder}/index", index.path)  # It knows the unchanged files.
    index.run("read-tree", "--reset", "--no-recurse-submodules", staged)
    index.run("update-index", "-q", "--ignore-submodules", "--no-split-index", "--refresh")
    disk.delete(f"{workspace.path}/{FOLDER}")
    disk.rename(made, f"{workspace.path}/{FOLDER}")
