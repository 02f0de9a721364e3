"""A fork's files as a tree, and a tree as a fork's files."""

from contextlib import suppress

from forkyard.forks.events import ForkFrozen
from forkyard.forks.freeze import byproducts
from forkyard.forks.freeze.caches import is_cache, shortened
from forkyard.forks.freeze.scan import Scan
from forkyard.forks.freeze.shared_state import shared_changes, shared_state
from forkyard.forks.git.checkout import differences
from forkyard.forks.git.submodules import check_out_submodules
from forkyard.forks.records import Fork
from forkyard.forks.remove.snapshots import save_snapshot
from forkyard.forks.workspace import Workspace
from forkyard.hosts.files import folders_of
from forkyard.hosts.git import GitError
from forkyard.ledger.store import Ledger
from forkyard.system.errors import ForkyardError
from forkyard.system.text import listing

__all__ = [
    "NestedRepositoryError",
    "freeze",
    "left_out",
    "peek",
    "reset_files",
    "settle",
    "shared_changes",
    "shared_state",
]


class NestedRepositoryError(ForkyardError):
    def __init__(self, paths: list[str]) -> None:
        super().__init__(
            f"A changed submodule or a nested repository cannot be part of a change: "
            f"{listing(paths)}. Undo the submodule's change, or delete the nested .git folder."
        )
        self.paths = paths


def freeze(ledger: Ledger, fork: Fork) -> str:
    """The tree of the fork's change, kept under a ref in the source repository."""
    workspace = Workspace(fork)
    workspace.gather()
    scan = Scan(ledger, workspace)
    scan.note_adopted()
    if scan.workspace.provider.is_durable:
        return _kept(ledger, scan, scan.tree())
    try:
        tree = _kept(ledger, scan, scan.tree())
    except NestedRepositoryError:
        save_snapshot(ledger, scan.workspace)  # The rest of the turn's work still comes home.
        raise
    save_snapshot(ledger, scan.workspace)
    return tree


def peek(ledger: Ledger, fork: Fork) -> str:
    """The same tree at this instant, with no ref. It disturbs no agent that is at work."""
    workspace = Workspace(fork)
    if fork.is_resting:
        return fork.frozen_tree or workspace.source.text(
            "rev-parse", f"{fork.base_commit}^{{tree}}"
        )
    try:
        tree = Scan(ledger, workspace, refresh=False).tree()
    except GitError:  # A file changed its kind or size while git was reading it.
        tree = Scan(ledger, workspace, refresh=False).tree()
    workspace.provider.bring_home(fork, tree)
    return tree


def left_out(ledger: Ledger, fork: Fork) -> list[str]:
    """What a set-up or check left in the fork that is no part of its tree, caches aside."""
    with ledger.read() as db:
        known = byproducts.byproducts_of(db, fork.id)
    if not known.made and not known.altered:
        return []
    paths = Scan(ledger, Workspace(fork), refresh=False).left_out()
    return sorted({shortened(path) for path in paths if not is_cache(path)})


def settle(ledger: Ledger, fork: Fork, frozen_tree: str) -> str:
    """After checks: what they made is a by-product. The tree differs if they altered files."""
    scan = Scan(ledger, Workspace(fork), after_tools=True)
    scan.note_new_files(frozen_tree)
    tree = scan.tree()
    return tree if tree == frozen_tree else _kept(ledger, scan, tree)


def reset_files(ledger: Ledger, fork: Fork, tree: str) -> None:
    """Make the fork's files and index equal `tree`. All that this replaces stays under a ref."""
    workspace = Workspace(fork)
    scan = Scan(ledger, workspace)
    workspace.provider.send(fork, tree)
    # An index with conflicts has no tree.
    with workspace.index_copy() as staged, suppress(GitError):
        workspace.keep(staged.tree())
    with scan.index() as index:
        current = _kept(ledger, scan, index.tree())
        arriving = {d.path for d in differences(workspace.git, current, tree) if not d.old}
        if in_the_way := _untracked_at(workspace, index.env, arriving):
            index.add(in_the_way)
            workspace.keep(index.tree())
        index.run("read-tree", "--reset", "-u", "--no-recurse-submodules", tree)
        workspace.files.rename(index.path, f"{workspace.git_folder}/index")
    check_out_submodules(workspace)
    byproducts.note(ledger, fork.id, forgotten=arriving & scan.byproducts.made.keys())
    workspace.keep(tree)
    ledger.append(ForkFrozen(tree=tree), fork.id)


def _untracked_at(workspace: Workspace, env: dict[str, str], arriving: set[str]) -> list[str]:
    """The ignored files and by-products that writing `arriving` would destroy."""
    if not arriving:
        return []
    folders = {folder for path in arriving for folder in folders_of(path)}
    return [
        path
        for path in workspace.git.fields("ls-files", "-z", "--others", env=env)
        if path in arriving or path in folders or not arriving.isdisjoint(folders_of(path))
    ]


def _kept(ledger: Ledger, scan: Scan, tree: str) -> str:
    if nested := scan.nested_changes(tree):
        raise NestedRepositoryError(nested)
    if tree != scan.fork.frozen_tree or scan.fork.snapshot_is_latest:
        scan.workspace.keep(tree)
        ledger.append(ForkFrozen(tree=tree), scan.fork.id)
    return tree
