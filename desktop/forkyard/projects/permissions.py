"""The permissions that apply when the user has chosen none."""

import sys

from forkyard.hosts.sandbox.probe import require_sandbox
from forkyard.settings.schema import Permissions, Settings
from forkyard.system.errors import ForkyardError

# The macOS sandbox has never run on a Mac, so it is used only by choice.
_SANDBOX_BY_DEFAULT = sys.platform == "linux"


def permissions_of(settings: Settings) -> Permissions:
    return settings.permissions or default_permissions()


def default_permissions() -> Permissions:
    """The default permissions on this machine. Blocks, the first time."""
    if not _SANDBOX_BY_DEFAULT:
        return "ask"
    try:
        require_sandbox()
    except ForkyardError:
        return "ask"
    return "sandbox"
