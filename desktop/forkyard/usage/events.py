"""Usage that a backend reported. The subject is the seat's id."""

from typing import ClassVar

from pydantic import ConfigDict, Field
from sqlalchemy import Connection
from sqlalchemy.dialects.sqlite import insert

from forkyard.ledger.envelope import Envelope
from forkyard.ledger.events import Event, Record
from forkyard.usage.keys import band_of, key_of
from forkyard.usage.tables import quota_windows, reported_usage

_INSERT = insert(reported_usage)
# A correction stays at the time and in the role of the request that it corrects.
_KEPT = ("request", "backend", "at", "role")
_INSERT_OR_CORRECT = _INSERT.on_conflict_do_update(
    index_elements=["request", "backend"],
    set_={column.name: column for column in _INSERT.excluded if column.name not in _KEPT},
    where=reported_usage.c.session.is_not_distinct_from(_INSERT.excluded.session),
)


class UsageRecorded(Event):
    """One request. A later event with the same backend, session and request replaces it."""

    model_config = ConfigDict(serialize_by_alias=True)

    kind: ClassVar[str] = "usage.recorded"
    request: str
    backend: str
    model: str | None = None
    session: str | None = None  # The backend's own id, which its transcript has too.
    run: str | None = None
    project_id: str | None = Field(default=None, alias="project")  # Event.project is a method.
    role: str
    input: int | None = None
    output: int | None = None
    cache_read: int | None = None
    cache_write: int | None = None
    total: int | None = None
    approximate: bool = False
    cost_usd: float | None = None

    def project(self, db: Connection, envelope: Envelope) -> None:
        prompt = sum(filter(None, (self.input, self.cache_read, self.cache_write)))
        derived = {"request": key_of(self.request), "at": envelope.at, "band": band_of(prompt)}
        row = self.model_dump() | derived
        if not db.execute(_INSERT_OR_CORRECT, row).rowcount:  # A relay gave two sessions one id.
            db.execute(
                _INSERT_OR_CORRECT, row | {"request": key_of(f"{self.session}:{self.request}")}
            )


class Window(Record):
    name: str
    minutes: int | None = None
    used_percent: float | None = None
    resets_at: float | None = None


class QuotaReported(Event):
    """How much of its subscription a backend says is used."""

    kind: ClassVar[str] = "usage.quota_reported"
    backend: str
    windows: list[Window]

    def project(self, db: Connection, envelope: Envelope) -> None:
        for window in self.windows:
            row = {"backend": self.backend, "at": envelope.at, **window.model_dump()}
            db.execute(insert(quota_windows).prefix_with("OR REPLACE"), row)
