"""What the tests of forks share."""

import asyncio
import os
import stat
from pathlib import Path

from forkyard.forks.create.setup import set_up
from forkyard.forks.events import ForkMerged
from forkyard.forks.freeze.freeze import freeze
from forkyard.forks.git.commits import apply_change, commit_tree
from forkyard.forks.merge.fast_forward import FastForward, MergeRefusedError, tip_of
from forkyard.forks.remove.removal import remove_fork
from forkyard.settings.schema import ForkSettings
from forkyard.system import folders
from tests.support.repos import git, make_repo, write_files


def on_disk(folder):
    """Every path's kind, permissions and bytes."""
    found = {}
    for root, inner, names in os.walk(folder):
        inner[:] = [name for name in inner if name != ".git"]
        for path in (Path(root, name) for name in {*inner, *names} - {".git"}):
            mode = path.lstat().st_mode
            content = path.read_bytes() if stat.S_ISREG(mode) else None
            link = os.readlink(path) if path.is_symlink() else None
            found[path.relative_to(folder).as_posix()] = (oct(mode), content, link)
    return found


def state_of(folder):
    """A checkout's files, index, HEAD and branch."""
    head = git(folder, "rev-parse", "HEAD", "--symbolic-full-name", "HEAD")
    return on_disk(folder), git(folder, "ls-files", "--stage", "-v"), head


def changed(repo, fork, tree):
    listed = git(repo, "diff-tree", "-r", "-z", "--name-only", fork.base_commit, tree)
    return listed.split("\0")[:-1]


def run_setup(ledger, fork, **settings):
    log = folders.data("logs") / "setup.log"
    return asyncio.run(set_up(ledger, fork, ForkSettings.model_validate(settings), log))


def commit_of(ledger, project, fork):
    return commit_tree(project.git(), freeze(ledger, fork), [fork.base_commit], "The change")


def merge(ledger, project, fork, target="main"):
    """Move the target onto a fork's change, without a run."""
    git, commit = project.git(), commit_of(ledger, project, fork)
    old = tip_of(git, target)
    base = fork.base_commit
    onto = old
    if base == fork.dirty_commit:
        onto = commit_tree(git, apply_change(git, f"{base}^", base, old).tree, [old], "Mine")
    merged = apply_change(git, base, commit, onto)
    if merged.conflicts:
        raise MergeRefusedError("Conflict", merged.conflicts)
    new = commit_tree(git, merged.tree, [onto], "The change")
    FastForward(git, target, old, new, [fork.dirty_commit] if fork.dirty_commit else []).land()
    facts = {"merged_tree": git.tree_of(commit), "merged_into": target, "reviewed_commit": commit}
    ledger.append(ForkMerged(merged_commit=new, **facts), fork.id)
    return new


def add_submodule(repo):
    library = make_repo(repo.parent / "library", {"lib.txt": "lib\n"})
    git(repo, "config", "--global", "protocol.file.allow", "always")
    git(repo, "submodule", "add", "--quiet", str(library), "lib")
    git(repo, "commit", "--quiet", "--message", "Add the library")


def add_hook(repo, name, script):
    hook = repo / ".git" / "hooks" / name
    hook.parent.mkdir(exist_ok=True)
    hook.write_text(f"#!/bin/sh\n{script}\n")
    hook.chmod(0o755)


def collect_garbage(repo):
    """Afterwards the repository has only what a ref or a worktree reaches."""
    git(repo, "reflog", "expire", "--expire=now", "--all")
    git(repo, "gc", "--quiet", "--prune=now")


def remove(ledger, fork):
    return remove_fork(ledger, fork, fork.path)


def add_remote(repo):
    """`origin` has a forge's address, but pushes go to the bare repository that is returned."""
    bare = repo.parent / "origin.git"
    git(repo, "clone", "--quiet", "--bare", ".", str(bare))
    git(repo, "remote", "add", "origin", "git@github.invalid:acme/shop.git")
    git(repo, "remote", "set-url", "--push", "origin", str(bare))
    git(repo, "config", "core.sshCommand", "false")  # So that no host is ever looked up.
    return bare


def add_program(home, name, script):
    """A stand-in, first on the PATH."""
    path = home / "bin" / name
    write_files(home, {path: f"#!/bin/sh\n{script}\n"})
    path.chmod(0o755)
    os.environ["PATH"] = f"{path.parent}{os.pathsep}{os.environ['PATH']}"
