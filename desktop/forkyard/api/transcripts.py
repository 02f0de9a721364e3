"""Starts reading transcripts before the database libraries load. It imports none of them."""

from forkyard.api.requests import request
from forkyard.usage.transcripts.reading import Reading

begun: list[Reading] = []


@request
def begin() -> None:
    """For a brief process: helpers read while it loads its libraries. usage.count takes over."""
    begun.append(Reading())
