"""What a host that confines its commands must be told: an agent's needs, and whom to ask."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

SignIn = Callable[[], bytes | None]  # What a sign-in's file is to hold now, if anything. May block.
# A port on loopback that a command opens for itself. macOS must be told, to let it connect there.
OWN_PORT_VARIABLE = "FORKYARD_OWN_PORT"


@dataclass(frozen=True)
class AgentNeeds:
    """A mapping's key is a path in the agent's private home. Nothing is ever written back."""

    programs: Sequence[str] = ()
    settings: Mapping[str, Path] = field(default_factory=dict)  # The user's own files.
    sign_in: Mapping[str, SignIn] = field(default_factory=dict)  # Kept current while it runs.
    files: Mapping[str, bytes] = field(default_factory=dict)
    readable: Sequence[Path] = ()
    secrets: Sequence[str] = ()  # Patterns for the names of its own variables.
    variables: Mapping[str, str | None] = field(default_factory=dict)  # None unsets one.
    hosts: Sequence[str] = ()
    telemetry: Sequence[str] = ()
    reads_preferences: bool = False  # Those of macOS, of all programs.


@dataclass(frozen=True)
class Agent:
    name: str  # Each name has a home of its own.
    may_write: bool
    needs: Callable[[], AgentNeeds]
    may_need_token: bool = False  # A forge's. Outside a sandbox, `needs` is asked only for that.


class Referee(Protocol):
    """Decides on hosts that no list names. Its methods are called from many threads."""

    def allows(self, host: str, still_wanted: Callable[[], bool]) -> bool:
        """It may block, to ask the user."""

    def refused(self, host: str, why: str) -> None: ...
