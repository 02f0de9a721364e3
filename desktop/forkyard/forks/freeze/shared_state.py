"""What a fork's commands can change of the user's: the stash, branches and git config.

The config only by naming its file, or on a system where a fork cannot have its own.
"""

import hashlib
import re

from forkyard.forks.providers.registry import provider_named
from forkyard.forks.records import Fork
from forkyard.hosts.git import Git

_FORKYARDS = re.compile(r"(forkyard|promoted)/.*|forkyard-goal-.*|fork[/-].*-[0-9a-f]{4}")
_CHECKOUT = "checkout"


def is_own_branch(name: str) -> bool:
    """Whether Forkyard made it, for a fork or a run."""
    return bool(_FORKYARDS.fullmatch(name))


def shared_state(fork: Fork) -> dict[str, str]:
    if not provider_named(fork.provider).shares_files:
        return {}
    git = Git(fork.source)
    state = {}
    refs = git.text("for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/stash")
    for commit, _, ref in (line.partition(" ") for line in refs.split("\n") if line):
        if ref == "refs/stash":
            state["the stash"] = _digest(git.maybe("rev-list", "-g", ref) or commit)
        elif not is_own_branch(branch := ref.removeprefix("refs/heads/")):
            state[f'the branch "{branch}"'] = commit
    for line in git.fields("config", "--list", "-z"):
        key, _, value = line.partition("\n")
        if not key.startswith(("branch.fork", "submodule.")):
            name = f'the git setting "{re.sub("//[^/]*@", "//", key)}"'
            # Only a digest, as a value can hold a token.
            state[name] = _digest(state.get(name, "") + value)
    state[_CHECKOUT] = git.maybe("rev-list", "-g", "-n1", "HEAD", "--") or ""
    return state


def shared_changes(before: dict[str, str], after: dict[str, str]) -> list[str]:
    """Phrases such as `the branch "main" was changed`."""
    # The user's own commit or merge is in their checkout's reflog; an agent's is not.
    own_move = after.get(_CHECKOUT) if before.get(_CHECKOUT) != after.get(_CHECKOUT) else ""
    changes = []
    for name in sorted((before.keys() | after.keys()) - {_CHECKOUT}):
        old, new = before.get(name), after.get(name)
        if old != new and new != own_move:
            is_stash = name == "the stash"
            verb = "changed" if is_stash or (old and new) else "added" if new else "deleted"
            changes.append(f"{name} was {verb}")
    return changes


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
