"""When a session is full enough to be replaced."""

# A successor must add this many points of fill to what its brief took, or it would loop.
LEAST_GROWTH_PERCENT = 10


def fill_percent(tokens: int | None, window: int | None) -> float | None:
    return None if tokens is None or not window else round(100 * tokens / window, 1)


def is_full(
    tokens: int | None, window: int | None, at_percent: int, starting_tokens: int | None = None
) -> bool:
    """An unknown window fires nothing. `starting_tokens` is a successor's fill after its brief."""
    if tokens is None or not window or 100 * tokens < at_percent * window:
        return False
    if starting_tokens is None:
        return True
    return 100 * (tokens - starting_tokens) >= LEAST_GROWTH_PERCENT * window
