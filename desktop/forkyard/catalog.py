"""Every feature's events and tables, for the work that needs them all."""

from dataclasses import dataclass

# Importing a feature's events registers their kinds, and its tables.
import forkyard.alerts.tables
import forkyard.forks.events
import forkyard.goals.events
import forkyard.importers.ostraka.events
import forkyard.presence.events
import forkyard.projects.events
import forkyard.runs.events
import forkyard.runs.events.merges
import forkyard.runs.events.probes
import forkyard.runs.events.pull_requests
import forkyard.runs.events.rewinds
import forkyard.runs.start.saved
import forkyard.schedules.events
import forkyard.seats.events
import forkyard.seats.handoffs.events
import forkyard.upkeep.events
import forkyard.usage.events  # noqa: F401
from forkyard.ledger.queries import read_events
from forkyard.ledger.schema import metadata
from forkyard.ledger.store import Ledger, project

__all__ = ["metadata", "rebuild_tables"]


@dataclass(frozen=True)
class Rebuilt:
    events: int
    skipped: int


def rebuild_tables(ledger: Ledger) -> Rebuilt:
    """Replay every event into the projected tables, in one transaction."""
    total = skipped = last = 0
    with ledger.write(durable=True) as tx:
        for table in metadata.tables.values():
            if table.info.get("projected") or table.info.get("derived"):
                tx.db.execute(table.delete())
        while page := read_events(tx.db, after=last, limit=2000):
            for stored in page:
                event = stored.decode()
                skipped += not (event and project(tx.db, event, stored.envelope))
            total += len(page)
            last = page[-1].envelope.seq
    return Rebuilt(total, skipped)
