"""Checks out a fork's submodules, from the user's own objects where they are there."""

from pathlib import Path

from forkyard.forks.workspace import Workspace
from forkyard.hosts.git import Git
from forkyard.system.text import first_line

# Not `--init`, which would write to the config that the fork shares with the user's checkout.
_UPDATE = ("-c", "submodule.active=.", "submodule", "update", "--quiet")


def check_out_submodules(workspace: Workspace) -> list[str]:
    """Check out the commits that the fork's index names. Returns warnings."""
    if not workspace.files.exists(f"{workspace.path}/.gitmodules"):
        return []
    source = workspace.fork.source if workspace.provider.shares_files else None
    return _check_out(workspace.git, source)


def _check_out(git: Git, source: Path | None) -> list[str]:
    named = ("config", "-z", "--file", ".gitmodules", "--get-regexp", r"^submodule\..*\.path$")
    warnings = []
    for entry in filter(None, (git.maybe(*named) or "").split("\0")):
        key, _, path = entry.partition("\n")
        if not (pinned := git.maybe("rev-parse", "-q", "--verify", f":0:{path}")):
            continue
        own = source / path if source and (source / path / ".git").exists() else None
        inner = Git(f"{git.folder}/{path}", git.host)
        if not (own and _from_users_copy(git, inner, key.removesuffix("path"), own, pinned)):
            done = git.attempt(*_UPDATE, "--", path)
            if done.exit_code:
                said = first_line(done.stderr.decode(errors="replace"), 200)
                warnings.append(f"The submodule {path} could not be checked out: {said}")
                continue
        warnings += _check_out(inner, own)
    return warnings


def _from_users_copy(git: Git, inner: Git, section: str, own: Path, pinned: str) -> bool:
    if not Git(own).commit_of(pinned):
        return False
    local = ("-c", "protocol.file.allow=always")
    if Path(inner.folder, ".git").exists():
        inner.attempt(*local, "fetch", "--quiet", str(own), pinned)
    address = ("-c", f"{section}url={own}")
    if git.attempt(*local, *address, *_UPDATE, "--no-fetch", "--", inner.folder).exit_code:
        return False
    # So that nothing is pushed into the user's checkout.
    if Path(inner.folder, ".git").exists() and (
        origin := Git(own).maybe("config", "remote.origin.url")
    ):
        inner.raw("remote", "set-url", "origin", origin)
    return True
