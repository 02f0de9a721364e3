"""Counting the usage in the agents' own transcripts."""

from forkyard.api.requests import Progress, request
from forkyard.ledger.store import Ledger
from forkyard.usage.transcripts.reading import Reading
from forkyard.usage.transcripts.store import Imported, store_reading


@request
def read(ledger: Ledger, progress: Progress | None = None) -> Imported:
    """`progress` is told the bytes done, and their total. What was read before a stop stays."""
    with Reading() as reading:
        return store_reading(ledger, reading, progress)
