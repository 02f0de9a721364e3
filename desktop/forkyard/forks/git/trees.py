"""New trees from old ones, with no checkout."""

from collections.abc import Collection, Mapping

from forkyard.forks.git.checkout import Checkout, Index, differences
from forkyard.forks.git.commits import MergedTree, merge_trees, stand_in
from forkyard.hosts.files import LocalFiles
from forkyard.hosts.git import Git


def with_entries(git: Git, tree: str | None, entries: Mapping[str, str | None]) -> str:
    """Each entry is "<mode> <object>", or None for no file. With no `tree`, it starts empty."""
    if tree and not entries:
        return tree
    with Checkout(git, LocalFiles()).spare_path() as spare:
        index = Index(git, spare)
        index.run("read-tree", tree or "--empty")
        index.drop(entries)
        index.put(f"{entry}\t{path}" for path, entry in entries.items() if entry)
        return index.tree()


def with_files_of(git: Git, tree: str, other: str, paths: Collection[str]) -> str:
    """`tree`, with these paths as `other` has them."""
    changed = differences(git, tree, other) if paths else []
    return with_entries(git, tree, {each.path: each.new for each in changed if each.path in paths})


def with_edit(git: Git, tree: str, before: str, after: str) -> MergedTree:
    """`tree`, with the difference between two other trees."""
    base = stand_in(git, before)
    return merge_trees(git, stand_in(git, tree, base), stand_in(git, after, base))
