"""Gives a fork git config and hooks of its own, so that nothing it installs reaches the user.

A worktree finds what it shares through the file `commondir`. A fork's names a folder in which
objects and refs are links to the repository's, while config, hooks and info/ are the fork's own.
That folder lies in the worktree's entry, so it moves with the project and goes with the fork.
"""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from forkyard.forks.git.checkout import Checkout
from forkyard.hosts.files import Files
from forkyard.hosts.git import Git, GitError
from forkyard.system.environment import FORKS_GLOBAL_CONFIG, caller_environment

_OWN = "forkyard-common"
_SEPARATE = rf"""
set -e
entry=$1 own=$1/{_OWN} up=../../..
rm -rf "$own"
mkdir "$own"
set_own() {{ git config --file "$own/config" "$@"; }}
copy() {{ mkdir "$own/$2"; [ ! -d "$1" ] || cp -RL "$1/." "$own/$2" || :; chmod -R u+w "$own/$2"; }}

# Git writes a file through its link, also one that does not exist yet.
ln -s $up/HEAD $up/index $up/objects $up/refs $up/packed-refs $up/shallow $up/worktrees "$own"
for name in reftable logs rr-cache lfs annex; do
    [ ! -e "$own/$up/$name" ] || ln -s "$up/$name" "$own"
done
copy "$own/$up/info" info

# First, so that what the fork sets wins. Git reads a repository's format from no include.
set_own include.path $up/config
format='^(core\.(repositoryformatversion|bare)|extensions\..*)$'
git config --file "$own/$up/config" --get-regexp "$format" |
    while read -r key value; do set_own "$key" "${{value:-true}}"; done
set_own gc.auto 0  # It would not see the lock of the user's own gc.
set_own maintenance.auto false
git config lfs.storage >/dev/null || set_own lfs.storage $up/lfs

hooks=$(git config --type=path core.hooksPath) || :
case ${{hooks#/dev/null}} in
/*) copy "$hooks" hooks; set_own core.hooksPath "$own/hooks" ;;
*) copy "$own/$up/hooks" hooks ;;
esac
echo {_OWN} >"$entry/commondir.new"
mv "$entry/commondir.new" "$entry/commondir"
"""


def separate(checkout: Checkout) -> None:
    """Does nothing for a worktree that has its own already."""
    git, files, entry = checkout.git, checkout.files, checkout.git_folder
    is_here, done = git.host.shares_files, f"{entry}/forkyard-separate"
    if files.exists(done):
        return
    if not is_here or _can_link(entry):
        # As git made it, if a kill came between. While it is empty, git fails in every worktree.
        files.write(draft := f"{entry}/commondir.new", b"../..\n")
        files.rename(draft, f"{entry}/commondir")
        argv = ["sh", "-c", _SEPARATE, "sh", entry]
        if (ended := git.host.run(argv, cwd=git.folder)).exit_code:
            raise GitError("worktree", ended)
    if is_here:  # Not with the fork's git, whose global config may be this file already.
        write_global(Git(git.folder), files, f"{entry}/{FORKS_GLOBAL_CONFIG}", caller_environment())
    files.write(done, b"")


def global_config_variable(folder: Path) -> dict[str, str]:
    """For the commands of a fork on this machine: `git config --global` then writes its file."""
    with suppress(OSError, ValueError):
        entry = os.fsdecode((folder / ".git").read_bytes()).removeprefix("gitdir:").strip()
        if (file := folder / entry / FORKS_GLOBAL_CONFIG).is_file():
            return {"GIT_CONFIG_GLOBAL": str(file)}
    return {}


def write_global(git: Git, files: Files, path: str, environment: Mapping[str, str]) -> None:
    """Write a file that stands for the global config of `git`, which runs with `environment`."""
    # Git expands ~ each time that it reads the file, so a test suite that sets a HOME of its own
    # still gets that one's config.
    if "GIT_CONFIG_GLOBAL" in environment:
        included = [environment["GIT_CONFIG_GLOBAL"] or "/dev/null"]
    else:
        folder = environment.get("XDG_CONFIG_HOME") or "~/.config"
        included = [f"{folder}/git/config", "~/.gitconfig"]
    # `git config --global KEY` follows no include.
    values = [(key, git.maybe("config", "--global", key)) for key in ("user.name", "user.email")]
    files.delete(draft := f"{path}.new")
    for key, value in (*values, *(("include.path", each) for each in included)):
        if value:
            git.raw("config", "--file", draft, "--add", key, value)
    files.rename(draft, path)


def _can_link(folder: str) -> bool:
    """Not on Windows: links need a privilege there, and deleting a folder may follow them."""
    if os.name == "nt":
        return False
    probe = Path(folder, "forkyard-link")
    try:
        probe.unlink(missing_ok=True)
        probe.symlink_to("HEAD")
    except OSError:
        return False
    probe.unlink()
    return True
