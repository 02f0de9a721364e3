"""A fork with a machine of its own rests between uses: the machine goes, and a snapshot stays."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from forkyard.forks.access import current, ensure_present, fork_lock
from forkyard.forks.events import RestChanged
from forkyard.forks.freeze.freeze import NestedRepositoryError, freeze
from forkyard.forks.locking import ForkInUseError, has_shell
from forkyard.forks.records import Fork
from forkyard.forks.workspace import Workspace
from forkyard.hosts.remote.shell import close_idle
from forkyard.ledger.store import Ledger


def put_to_rest(ledger: Ledger, fork: Fork) -> Fork:
    """Does nothing to any other fork. If the snapshot fails, the machine stays."""
    workspace = Workspace(fork := current(ledger, fork))
    if not (machine := workspace.provider.own_machine(fork)):
        return fork
    if has_shell(fork):
        raise ForkInUseError(f'A shell is open in the fork "{fork.name}". Close it first.')
    if not fork.is_resting:
        has_stopped = machine.stopped_by()
        if has_stopped and machine.settings.storage:  # Its volume may have more than its snapshot.
            workspace = Workspace(fork := ensure_present(ledger, fork))
            has_stopped = None
        if not has_stopped and workspace.is_marked():
            workspace.end_everything()
            with suppress(NestedRepositoryError):  # The snapshot is saved all the same.
                freeze(ledger, fork)
        ledger.append(RestChanged(is_resting=True), fork.id, durable=True)
    close_idle(machine)
    machine.stop(keep_storage=True)
    return current(ledger, fork)


def rest_unless_visited(ledger: Ledger, fork: Fork) -> Fork:
    """The last shell that closes puts it to rest."""
    return fork if has_shell(fork) else put_to_rest(ledger, fork)


@contextmanager
def in_use(ledger: Ledger, fork: Fork) -> Iterator[Fork]:
    """For work on a fork outside a run: it is locked, and awake."""
    with fork_lock(fork):
        fork = current(ledger, fork)
        try:
            yield fork if fork.is_on_disk else ensure_present(ledger, fork)
        finally:
            rest_unless_visited(ledger, fork)
