"""Makes sure that what leaves a run is what was reviewed."""

from contextlib import suppress

from forkyard.forks.access import refresh_status
from forkyard.forks.freeze.freeze import peek
from forkyard.forks.git.checkout import NotACheckoutError
from forkyard.forks.workspace import Workspace
from forkyard.hosts.git import Git
from forkyard.hosts.interface import HostLostError
from forkyard.ledger.store import Ledger
from forkyard.runs.commands import rules
from forkyard.runs.events import RunCommitted
from forkyard.runs.history import history_of
from forkyard.runs.records import Run, run_fork
from forkyard.system.errors import ForkyardError, Remedy
from forkyard.system.text import listing


class ForkEditedError(ForkyardError):
    def __init__(self, files: list[str]) -> None:
        super().__init__(
            f"The fork was edited after the gate: {listing(files)}. Those edits are not in the "
            "commit.",
            remedies=[Remedy.INCLUDE_EDITS, Remedy.IGNORE_EDITS],
        )
        self.files = files


def verified_commit(ledger: Ledger, git: Git, run: Run) -> str:
    """The commit that has the reviewed tree."""
    commit = last_commit(ledger, run).commit
    if run.branch and git.tree_of(f"refs/heads/{run.branch}") != run.tree:
        raise ForkyardError(
            f"The branch {run.branch} no longer has the tree that was {run.status}. "
            f"To put it back: git branch -f {run.branch} {commit}"
        )
    return commit


def last_commit(ledger: Ledger, run: Run) -> RunCommitted:
    rules.require(rules.publish, run)
    with ledger.read() as db:
        return history_of(db, run.id).commits[-1]


def require_unedited(ledger: Ledger, git: Git, run: Run) -> None:
    with ledger.read() as db:
        fork = run_fork(db, run)
    # The approved tree is here, so a host that is down, or a broken fork, should not hold it up.
    with suppress(HostLostError, NotACheckoutError):
        is_there = refresh_status(ledger, fork).status == "active"
        # A remote one is not refreshed.
        is_there = is_there and (fork.is_resting or Workspace(fork).files.exists(fork.path))
        if is_there and run.tree and (edited := git.changed_paths(run.tree, peek(ledger, fork))):
            raise ForkEditedError(edited)
