"""Why a commit cannot be signed. No worker has a terminal in which to ask for a passphrase."""

import os
from contextlib import suppress

from forkyard.hosts.git import Git, GitError
from forkyard.system.errors import ForkyardError


def signs_commits(git: Git) -> bool:
    return git.maybe("config", "--type=bool", "commit.gpgsign") == "true"


def locked_signing_key(git: Git) -> str | None:
    """A warning, if commits are signed with an SSH key that has a passphrase and is not loaded."""
    if not (signs_commits(git) and (key := _ssh_key(git)) and os.path.isfile(key)):
        return None
    with suppress(ForkyardError, OSError):
        opened, printed, loaded = (
            git.host.run(argv, cwd=git.folder, timeout=10)
            for argv in (
                ["ssh-keygen", "-y", "-P", "", "-f", key],
                ["ssh-keygen", "-l", "-f", key],
                ["ssh-add", "-l"],
            )
        )
        fingerprint = b"".join(printed.stdout.split()[1:2])
        if b"passphrase" in opened.stderr and fingerprint not in loaded.stdout:
            return (
                f"Your signing key has a passphrase. Run `ssh-add {key}`, or the commit will fail."
            )
    return None


def not_signed(git: Git, error: GitError) -> ForkyardError:
    key = _ssh_key(git)
    remedy = f"Load your key with `ssh-add {key}`" if key else "Unlock your key, as by signing once"
    return ForkyardError(f"The commit could not be signed. {remedy}, then go on.\n{error.detail}")


def _ssh_key(git: Git) -> str | None:
    if git.maybe("config", "gpg.format") != "ssh":
        return None
    return (git.maybe("config", "--type=path", "user.signingkey") or "").removesuffix(
        ".pub"
    ) or None
