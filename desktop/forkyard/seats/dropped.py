"""The events that a rewind took out of a seat's conversation. They stay in the ledger."""

from sqlalchemy import Connection

from forkyard.ledger.envelope import Envelope
from forkyard.ledger.queries import Spans, Stored
from forkyard.ledger.store import driver_of
from forkyard.seats.events import Rewound

# Rewinds are few, and a seat's events many.
_LATEST = """
    SELECT seq, at, kind, actor, subject, session, payload FROM events INDEXED BY events_by_kind
    WHERE kind = ? AND subject = ? ORDER BY seq DESC LIMIT 1
"""


def dropped_from(db: Connection, seat: str) -> Spans:
    row = driver_of(db).execute(_LATEST, (Rewound.kind, seat)).fetchone()
    event = Stored(Envelope(*row[:-1]), row[-1]).decode() if row else None
    return event.dropped if isinstance(event, Rewound) else ()
