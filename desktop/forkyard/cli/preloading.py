"""What a loaded parent imports, most needed first."""

from collections.abc import Iterator
from importlib import import_module

from forkyard.cli.loaders import NAMES, commands_beside
from forkyard.ledger.events import Record

_LOADED_LATE = (
    "forkyard.mcp.connection",
    "forkyard.mcp.lead_tools",
    "forkyard.backends.acp.client",
)


def preload() -> Iterator[object]:
    """Load in small steps, between which a caller can be served."""
    for name in ("worker", "run", "runs", *NAMES):
        yield commands_beside(name)
    models = [Record]
    for model in models:
        yield model.model_rebuild()
        models += model.__subclasses__()
    yield from map(import_module, _LOADED_LATE)
