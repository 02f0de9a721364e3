"""The installed providers. A new one is one module and one line here."""

from importlib import import_module

from forkyard.forks.providers.interface import Provider
from forkyard.system.errors import BadInputError

_PROVIDERS = {
    "copy-on-write": "forkyard.forks.providers.copy_on_write:CopyOnWriteProvider",
    "git-worktree": "forkyard.forks.providers.worktree:WorktreeProvider",
    "remote-runner": "forkyard.forks.providers.remote:RemoteProvider",
}


def provider_names() -> list[str]:
    return sorted(_PROVIDERS)


def provider_named(name: str) -> Provider:
    if name not in _PROVIDERS:
        raise BadInputError(
            f'Fork provider "{name}" is not installed. Available: {", ".join(provider_names())}.'
        )
    module, _, attribute = _PROVIDERS[name].partition(":")
    provider: Provider = getattr(import_module(module), attribute)()
    return provider
