"""Reaching a fork: its host, its lock, and whether it is still there."""

import os
from collections.abc import Callable
from dataclasses import replace

from forkyard.forks.events import ForkWarned, RestChanged, StatusChanged
from forkyard.forks.git import worktrees
from forkyard.forks.git.relinking import link_again
from forkyard.forks.hooks.borrowing import put_back
from forkyard.forks.locking import ForkInUseError, fork_lock, is_in_use
from forkyard.forks.providers.registry import provider_named
from forkyard.forks.providers.remote_check import start_machine
from forkyard.forks.providers.worktree import not_ours
from forkyard.forks.records import Fork, ForkStatus, get_fork
from forkyard.forks.remove.restoring import ASIDE, rebuild, undo_unfinished_removal
from forkyard.forks.remove.snapshots import restore_sessions
from forkyard.forks.workspace import Workspace
from forkyard.hosts.interface import Host
from forkyard.ledger.store import Ledger
from forkyard.system.errors import ForkyardError

__all__ = [
    "ForkInUseError",
    "ForkMissingError",
    "current",
    "end_run_processes",
    "ensure_present",
    "fork_lock",
    "host_for",
    "is_in_use",
    "refresh_status",
    "require_active",
]


class ForkMissingError(ForkyardError):
    def __init__(self, fork: Fork) -> None:
        super().__init__(
            f"The fork's folder {fork.path} is gone. Put it back, or run "
            f"`forkyard forks restore {fork.id}` to rebuild it from what was last saved."
        )


def host_for(fork: Fork) -> Host:
    return provider_named(fork.provider).host(fork, fork.id)


def end_run_processes(fork: Fork) -> None:
    """End a run's processes. What a set-up started stays, unless the set-up was cut off."""
    workspace = Workspace(fork)
    workspace.end_work()
    if not (fork.is_set_up or fork.is_resting):
        workspace.setup_host.end_processes()
    put_back(workspace)


def current(ledger: Ledger, fork: Fork) -> Fork:
    with ledger.read() as db:
        return get_fork(db, fork.id)


def refresh_status(ledger: Ledger, fork: Fork) -> Fork:
    """Notice that a local fork's folder has gone, or come back."""
    if fork.status == "removed" or not fork.is_on_disk:
        return fork
    if not os.path.isdir(fork.path) and os.path.isdir(Workspace(fork).beside(ASIDE)):
        try:
            with fork_lock(fork):
                undo_unfinished_removal(Workspace(current(ledger, fork)))
        except ForkyardError:  # The removal is still going on.
            return fork
    return _with_status(ledger, fork, "active" if os.path.isdir(fork.path) else "missing")


def require_active(ledger: Ledger, fork: Fork) -> Fork:
    fork = refresh_status(ledger, current(ledger, fork))
    fork.require_active()
    return fork


def ensure_present(ledger: Ledger, fork: Fork, on_lost: Callable[[], None] = lambda: None) -> Fork:
    """Get a fork ready for more work. The caller holds its lock.

    `on_lost` is called if it had to go back to its last snapshot.
    """
    fork = current(ledger, fork)
    if not (machine := provider_named(fork.provider).own_machine(fork)):
        put_back(Workspace(fork := _ensure_folder(ledger, fork, on_lost)))
        return fork
    is_new = start_machine(machine)
    workspace = Workspace(replace(fork, is_resting=False))
    was_lost = not fork.is_resting and (is_new or not workspace.files.exists(fork.path))
    _ensure_folder(ledger, workspace.fork, None)
    workspace.provider.send(workspace.fork, fork.base_commit)
    put_back(workspace)
    if is_new or fork.is_resting:
        restore_sessions(ledger, workspace)
    ledger.append(RestChanged(is_resting=False), fork.id)
    if was_lost:
        on_lost()
    return current(ledger, fork)


def _ensure_folder(ledger: Ledger, fork: Fork, on_lost: Callable[[], None] | None) -> Fork:
    workspace = Workspace(fork)
    workspace.end_work()
    undo_unfinished_removal(workspace)
    if fork.status == "removed":
        return rebuild(ledger, fork)
    if workspace.files.names_in(fork.path):
        if not workspace.is_marked():
            worktrees.reconnect(workspace)
            if note := link_again(Workspace(fork)):
                ledger.append(ForkWarned(warnings=[note]), fork.id)
            if not Workspace(fork).is_marked():
                raise not_ours(fork)
        worktrees.separate_config(Workspace(fork))  # One of an earlier release has none.
        return _with_status(ledger, fork, "active")
    fork = replace(_with_status(ledger, fork, "missing"), is_resting=False)
    # A local folder may only be on a disk that is not mounted, so the user decides.
    if workspace.provider.is_durable:
        raise ForkMissingError(fork)
    fork = rebuild(ledger, fork, has_lost_work=bool(on_lost))
    if on_lost:
        on_lost()
    return fork


def _with_status(ledger: Ledger, fork: Fork, status: ForkStatus) -> Fork:
    if fork.status == status:
        return fork
    with ledger.write() as tx:
        if get_fork(tx.db, fork.id).status not in (status, "removed"):
            tx.append(StatusChanged(status=status), fork.id)
        return get_fork(tx.db, fork.id)
