"""Which backends are installed and signed in."""

from forkyard.backends.interface import Readiness
from forkyard.backends.registry import probe_all
from forkyard.hosts.local import LocalHost
from forkyard.settings.schema import Settings
from forkyard.system.environment import forget_login_shell


def probe_backends(settings: Settings, *, afresh: bool = False) -> list[Readiness]:
    """Blocks, as it starts each program."""
    if afresh:
        forget_login_shell()
    return probe_all(settings, LocalHost())


def readiness_word(backend: Readiness) -> str:
    if backend.path is None:
        return "not installed"
    return "ready" if backend.ready else "not signed in"
