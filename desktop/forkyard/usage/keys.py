"""The keys under which requests are stored and summed."""

from bisect import bisect_left
from collections.abc import Iterable
from hashlib import blake2s
from struct import Struct

# Every time zone's days start on a quarter of an hour, so these sums can be cut into any of them.
SLOT_SECONDS = 900

# The prompt sizes above which some model's list price rises. Sums are kept apart by them.
PRICE_STEPS = (32_000, 100_000, 128_000, 199_999, 200_000, 256_000, 272_000, 512_000, 524_288)
BANDS = (0, *(step + 1 for step in PRICE_STEPS))
_FIRST_BYTES = Struct("<q").unpack_from


def key_of(text: str) -> int:
    """A 64-bit stand-in for an id: SQLite's fastest and smallest key."""
    return keys_of([text])[0]


def keys_of(texts: Iterable[str]) -> list[int]:
    return [_FIRST_BYTES(blake2s(t.encode("utf-8", "surrogatepass")).digest())[0] for t in texts]


def band_of(prompt_tokens: int) -> int:
    """The smallest prompt that is priced like one of this size."""
    return BANDS[bisect_left(PRICE_STEPS, prompt_tokens)]
