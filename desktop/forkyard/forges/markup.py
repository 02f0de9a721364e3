"""Text on its way from a forge's page to an agent, and from an agent to the page."""

import re

_MENTION = re.compile(r"(?<![\w`/])@(?=[A-Za-z0-9_])")


def without_mentions(text: str) -> str:
    """A zero-width space after the @ keeps the look, and notifies nobody."""
    return _MENTION.sub("@\u200b", text)
