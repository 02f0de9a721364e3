"""What an event is. Features subclass Event, and each event brings its projection."""

from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, model_validator
from sqlalchemy import Connection

from forkyard.ledger.envelope import Envelope
from forkyard.system.text import storable

_KINDS: dict[str, type["Event"]] = {}


class Record(BaseModel):
    """A stored value. Unknown keys are ignored, and a new field needs a default."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _only_storable_text(cls, values: Any) -> Any:
        return _storable(values)


class Event(Record):
    kind: ClassVar[str]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "kind" in cls.__dict__:
            _KINDS[cls.kind] = cls

    def project(self, db: Connection, envelope: Envelope) -> None:
        """Update projected tables, from this event and those tables alone."""

    def asks_for_work(self) -> bool:
        """Whether a worker must act on it. If the user asks, it gets the user's environment."""
        return False

    @classmethod
    def is_projected(cls) -> bool:
        return cls.project is not Event.project


def event_type(kind: str) -> type[Event] | None:
    """The class of a kind, if its feature is imported."""
    return _KINDS.get(kind)


def is_one_of(envelope: Envelope, *classes: type[Event]) -> bool:
    """Whether a stored event is of one of these classes. An unknown kind is only an Event."""
    return issubclass(_KINDS.get(envelope.kind, Event), classes)


def _storable(value: Any) -> Any:
    if isinstance(value, str):
        return storable(value)
    if isinstance(value, dict):
        return {_storable(key): _storable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_storable(item) for item in value]
    return value
