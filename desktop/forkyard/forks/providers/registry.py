"""The installed providers. A new one is one module and one line here."""

from forkyard.forks.providers.copy_on_write import CopyOnWriteProvider
from forkyard.forks.providers.interface import Provider
from forkyard.forks.providers.remote import RemoteProvider
from forkyard.forks.providers.worktree import WorktreeProvider
from forkyard.system.errors import BadInputError

_PROVIDERS = {
    each.name: each for each in (CopyOnWriteProvider(), WorktreeProvider(), RemoteProvider())
}


def provider_names() -> list[str]:
    return sorted(_PROVIDERS)


def provider_named(name: str) -> Provider:
    if name not in _PROVIDERS:
        raise BadInputError(
            f'Fork provider "{name}" is not installed. Available: {", ".join(provider_names())}.'
        )
    return _PROVIDERS[name]
