"""The user's shell in a fork. Runs go on beside it, and it keeps a container or Pod awake."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace

from forkyard.forks.access import current, ensure_present, require_active
from forkyard.forks.freeze.freeze import NestedRepositoryError, freeze
from forkyard.forks.locking import ForkInUseError, fork_lock, shell_lock
from forkyard.forks.providers.registry import provider_named
from forkyard.forks.records import Fork
from forkyard.forks.resting import rest_unless_visited
from forkyard.hosts.access import Referee
from forkyard.ledger.store import Ledger

_SHELL = "cmd" if sys.platform == "win32" else 'exec "${SHELL:-sh}"'


def open_shell(ledger: Ledger, fork: Fork, referee: Referee, *, sandboxed: bool) -> int:
    """On this process's terminal. Returns its exit status."""
    fork = require_active(ledger, fork)
    with nullcontext(fork) if fork.is_on_disk else _visiting(ledger, fork) as fork:
        entered = replace(fork, is_sandboxed=fork.is_sandboxed and sandboxed)
        host = provider_named(fork.provider).host(entered, f"{fork.id}.shell").with_referee(referee)
        return host.interact(host.shell(_SHELL), cwd=fork.path, env={}, stop=bool)


@contextmanager
def _visiting(ledger: Ledger, fork: Fork) -> Iterator[Fork]:
    """A run that has the fork meanwhile wakes it, saves it and puts it to rest itself."""
    try:
        with shell_lock(fork):
            with suppress(ForkInUseError), fork_lock(fork):
                fork = ensure_present(ledger, fork)
            yield fork
    finally:
        with suppress(ForkInUseError, NestedRepositoryError), fork_lock(fork):
            fork = rest_unless_visited(ledger, current(ledger, fork))
            if fork.status == "active" and not fork.is_resting:
                freeze(ledger, fork)
