"""A command's arguments as one word, which no shell on the way can misread."""

import base64
import json
import sys
from collections.abc import Sequence

from forkyard import __version__

ENTRY = "asked"  # `forkyard asked WORD` runs the packed command.


def packed(arguments: Sequence[str]) -> str:
    return base64.urlsafe_b64encode(json.dumps([__version__, *arguments]).encode()).decode()


def unpacked(word: str) -> list[str]:
    """Exits, unless this is the version that packed it."""
    try:
        version, *arguments = map(str, json.loads(base64.urlsafe_b64decode(word)))
    except (ValueError, TypeError):
        sys.exit("Error: Only `forkyard --on HOST` gives this command.")
    if version != __version__:
        sys.exit(f"Error: That machine has Forkyard {__version__}. {how_to_install(version)}")
    return arguments


def how_to_install(version: str) -> str:
    return (
        f"This one has {version}, and the two must match. "
        f"Run `pipx install --force .` there, in a clone of Forkyard {version}."
    )
