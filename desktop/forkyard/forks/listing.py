"""Where forks stand, as a list shows them. Nothing here runs git, so it is quick."""

from collections.abc import Iterable
from dataclasses import dataclass

from forkyard.forks import dev_server
from forkyard.forks.access import is_in_use, refresh_status
from forkyard.forks.merge.conflicts import known_conflicts
from forkyard.forks.records import Fork
from forkyard.forks.summary import Summary
from forkyard.ledger.store import Ledger


@dataclass(frozen=True)
class ListedFork:
    fork: Fork
    in_use: bool
    dev_address: str | None  # While its dev command runs.
    conflict: str | None

    def state(self, summary: Summary | None = None) -> str:
        """Whether it is merged is known only from a summary."""
        if self.fork.status != "active":
            return self.fork.status
        if self.in_use:
            return "in use"
        if summary is None:
            return "active"
        if summary.is_merged:
            return "merged"
        return "not merged" if summary.changed_files else "no changes"

    def as_json(self) -> dict[str, object]:
        now = {"in_use": self.in_use, "dev_address": self.dev_address, "conflict": self.conflict}
        return self.fork.as_json() | now


def listed_forks(ledger: Ledger, forks: Iterable[Fork]) -> list[ListedFork]:
    present = [refresh_status(ledger, fork) for fork in forks]
    with ledger.read() as db:
        conflicts = known_conflicts(db)
    return [
        ListedFork(
            fork,
            is_in_use(fork),
            dev_server.address(fork) if dev_server.is_running(fork) else None,
            conflicts.get(fork.id),
        )
        for fork in present
    ]
