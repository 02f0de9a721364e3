"""The one interface that every backend implements."""

from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from forkyard.backends.events import AgentEvent
from forkyard.hosts.interface import Host
from forkyard.settings.schema import Permissions


@dataclass(frozen=True)
class Capabilities:
    resume: bool = False
    interrupt: bool = False
    steer: bool = False
    mcp: bool = False
    images: bool = False
    files: bool = False
    read_only: bool = False  # The backend itself stops a read-only session from writing.
    counts_requests: bool = False  # Each Used is one request to the model, not a whole turn.
    needs_price: bool = False  # It gives no cost, and takes its model's name as it is.
    needs_model: bool = False  # Left to itself, it may take a model that the user never chose.
    models: tuple[str, ...] = ()  # Suggestions; any name may be typed.
    efforts: tuple[str, ...] = ()


@dataclass(frozen=True)
class Readiness:
    backend: str
    path: str | None  # None when it is not installed.
    version: str | None = None
    signed_in: bool | None = None  # None when the program cannot say.
    advice: str = ""  # How to install, sign in or upgrade.
    automatic: bool = True  # It may be chosen without being named.

    @property
    def ready(self) -> bool:
        return self.path is not None and self.signed_in is not False


@dataclass(frozen=True)
class McpServer:
    name: str
    command: Sequence[str]
    env: Mapping[str, str] = field(default_factory=dict)
    tools: Sequence[str] = ()  # A read-only Gemini session can be allowed them only by name.


@dataclass(frozen=True)
class SessionSpec:
    host: Host
    cwd: str
    read_only: bool = False
    permissions: Permissions = "ask"
    model: str | None = None
    effort: str | None = None
    resume: str | None = None  # The id of the session to continue.
    mcp_servers: Sequence[McpServer] = ()


class Session(Protocol):
    """One context window. The program starts with the first turn."""

    def turn(self, prompt: str, attachments: Sequence[Path] = ()) -> AsyncIterator[AgentEvent]:
        """Events up to a TurnEnded. A failure is a TurnEnded too; only HostLostError is raised."""

    async def steer(self, text: str) -> bool:
        """Add a message to the running turn. False if it was not taken."""

    async def interrupt(self) -> None:
        """Stop the running turn and its commands. The turn still yields its TurnEnded."""

    async def decide(self, request_id: str, allow: bool, reason: str = "") -> None: ...

    async def answer(self, request_id: str, text: str) -> None: ...

    async def close(self) -> None:
        """End the program and all that it started. Safe at any moment, and twice."""


class Backend(Protocol):
    @property
    def id(self) -> str: ...

    @property
    def capabilities(self) -> Capabilities: ...

    def probe(self, host: Host) -> Readiness:
        """Blocks while the program reports its version and sign-in."""

    def open(self, spec: SessionSpec) -> Session: ...
