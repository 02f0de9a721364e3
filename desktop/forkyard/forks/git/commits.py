"""Commits made from trees, so that no hook runs and no checkout is touched."""

from collections.abc import Sequence
from dataclasses import dataclass

from forkyard.forks.git.signing import not_signed, signs_commits
from forkyard.hosts.git import Git, GitError
from forkyard.system.errors import BadInputError
from forkyard.system.text import storable

# For commits that only Forkyard reads. They need no identity of the user's, and no signature.
OWN_IDENTITY = {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in (("NAME", "Forkyard"), ("EMAIL", "forkyard@localhost"))
}
_FIXED_TIME = {"GIT_AUTHOR_DATE": "@1000000000 +0000", "GIT_COMMITTER_DATE": "@1000000000 +0000"}


def require_identity(git: Git) -> None:
    if not (git.maybe("var", "GIT_AUTHOR_IDENT") and git.maybe("var", "GIT_COMMITTER_IDENT")):
        raise BadInputError(
            "Git does not know who you are, so it cannot commit. Run\n"
            '  git config --global user.name "Your Name"\n'
            "  git config --global user.email you@example.com"
        )


def commit_tree(git: Git, tree: str, parents: Sequence[str], message: str) -> str:
    """A commit in the user's name, signed if commit.gpgsign is set."""
    sign = signs_commits(git)
    try:
        return _commit(git, tree, parents, message, "-S" if sign else "--no-gpg-sign", {})
    except GitError as error:
        require_identity(git)
        if sign and not error.disk_is_full:
            raise not_signed(git, error) from None
        raise


def own_commit(git: Git, tree: str, parents: Sequence[str], message: str) -> str:
    return _commit(git, tree, parents, message, "--no-gpg-sign", OWN_IDENTITY)


def stand_in(git: Git, tree: str, *parents: str) -> str:
    """A commit to merge a tree with. Asking twice gives the same one, and no second object."""
    return _commit(git, tree, parents, "Stand-in", "--no-gpg-sign", OWN_IDENTITY | _FIXED_TIME)


@dataclass(frozen=True)
class MergedTree:
    tree: str  # With conflict markers, if there are conflicts.
    conflicts: list[str]


def merge_trees(git: Git, ours: str, theirs: str) -> MergedTree:
    """Merge two commits without a checkout."""
    options = ("--write-tree", "-z", "--name-only", "--no-messages")
    done = git.attempt("merge-tree", *options, ours, theirs)
    if done.exit_code not in (0, 1) or not done.stdout:
        raise GitError("merge-tree", done)
    tree, *paths = done.stdout.decode(errors="replace").rstrip("\0").split("\0")
    # Some conflicts, such as a folder renamed in two ways, belong to no one file.
    return MergedTree(tree, paths or (["(renamed folders)"] if done.exit_code else []))


def apply_change(git: Git, base: str, tree: str, onto: str) -> MergedTree:
    """The tree of the commit `onto`, with the difference from `base` to `tree` and nothing else."""
    if onto == base:
        return MergedTree(git.text("rev-parse", f"{tree}^{{tree}}"), [])
    # With `base` as their only ancestor, no other commit of either side plays a part.
    ours, theirs = (stand_in(git, f"{side}^{{tree}}", base) for side in (onto, tree))
    return merge_trees(git, ours, theirs)


def _commit(
    git: Git, tree: str, parents: Sequence[str], message: str, signing: str, env: dict[str, str]
) -> str:
    options = [part for parent in dict.fromkeys(parents) for part in ("-p", parent)]
    text = storable(message).replace("\0", "").strip() + "\n"
    return git.text("commit-tree", signing, *options, tree, stdin=text.encode(), env=env)


def delete_refs(git: Git, prefixes: Sequence[str]) -> None:
    """Delete the refs of these names, and all below them."""
    if listed := git.raw("for-each-ref", "--format=delete %(refname)", *prefixes):
        git.raw("update-ref", "--stdin", stdin=listed)
