"""Which model a backend takes when it is given none. Only its sessions can tell."""

from sqlalchemy import Connection, select

from forkyard.ledger.queries import read_events
from forkyard.seats.events import Occupied
from forkyard.seats.tables import seats

_SESSIONS_READ = 50


def last_default_model(db: Connection, backend: str) -> str | None:
    for stored in read_events(db, kinds=[Occupied.kind], newest_first=True, limit=_SESSIONS_READ):
        event = stored.decode()
        if isinstance(event, Occupied) and event.backend == backend and event.model:
            asked = select(seats.c.model).where(seats.c.id == stored.envelope.subject)
            if db.scalar(asked) is None:
                return event.model
    return None
