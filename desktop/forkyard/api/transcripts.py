"""A head start on reading transcripts. It imports no database, which is what it is ahead of."""

from forkyard.api.requests import request
from forkyard.usage.transcripts.reading import Reading

begun: list[Reading] = []


@request
def begin() -> None:
    """For a brief process: helpers read while it loads its libraries. usage.count takes over."""
    begun.append(Reading())
