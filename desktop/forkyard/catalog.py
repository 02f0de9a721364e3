"""Every feature's events and tables, for the work that needs them all."""

# Importing a feature's events registers their kinds, and its tables.
import forkyard.forks.events
import forkyard.goals.events
import forkyard.importers.ostraka.events
import forkyard.presence.events
import forkyard.projects.events
import forkyard.runs.events
import forkyard.runs.events.merges
import forkyard.runs.events.probes
import forkyard.seats.events
import forkyard.seats.handoffs.events
import forkyard.upkeep.events
import forkyard.usage.events  # noqa: F401
from forkyard.ledger import rebuild
from forkyard.ledger.schema import metadata
from forkyard.ledger.store import Ledger

__all__ = ["metadata", "rebuild_tables"]


def rebuild_tables(ledger: Ledger) -> rebuild.Rebuilt:
    return rebuild.rebuild(ledger)
