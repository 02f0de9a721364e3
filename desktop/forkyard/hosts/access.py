"""What a host that confines its commands must be told: an agent's needs, and whom to ask."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol


@dataclass(frozen=True)
class AgentNeeds:
    """A mapping's key is a path in the agent's private home. Its value is the user's own file."""

    programs: Sequence[str] = ()
    settings: Mapping[str, Path] = field(default_factory=dict)  # Never written back.
    sign_in: Mapping[str, Path] = field(default_factory=dict)  # Kept equal, both ways.
    files: Mapping[str, bytes] = field(default_factory=dict)
    writable: Sequence[Path] = ()
    secrets: Sequence[str] = ()  # Patterns for the names of its own variables.
    variables: Mapping[str, str | None] = field(default_factory=dict)  # None unsets one.
    hosts: Sequence[str] = ()
    telemetry: Sequence[str] = ()


@dataclass(frozen=True)
class Agent:
    name: str  # Each name has a home of its own.
    may_write: bool
    needs: Callable[[], AgentNeeds]


class Referee(Protocol):
    """Decides on hosts that no list names. Its methods are called from many threads."""

    def allows(self, host: str, still_wanted: Callable[[], bool]) -> bool:
        """It may block, to ask the user."""

    def refused(self, host: str, why: str) -> None: ...
