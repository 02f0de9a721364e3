"""Reads a steady trickle of output in batches. Waking for each token costs more than the token."""

import asyncio
import time
from typing import Any

REST_SECONDS = 0.1
TRICKLE_READS = 10
TRICKLE_BYTES = 16 * 1024  # A flood is never held back.


class PacedReader:
    def __init__(self, stream: asyncio.StreamReader) -> None:
        self._stream = stream
        self._pipe: Any = stream._transport  # type: ignore[attr-defined]
        self._small_reads = 0
        self._rests_until: float | None = None

    @property
    def is_resting(self) -> bool:
        return self._rests_until is not None

    def expect_reply(self) -> None:
        self._small_reads = 0

    async def read(self, n: int) -> bytes:
        if self._rests_until is not None:
            await asyncio.sleep(self._rests_until - time.monotonic())
            self._rests_until = None
            self._pipe.resume_reading()
        asked = time.monotonic()
        chunk = await self._stream.read(n)
        now = time.monotonic()
        trickles = 0 < len(chunk) < TRICKLE_BYTES and now - asked < REST_SECONDS
        self._small_reads = self._small_reads + 1 if trickles else 0
        if self._small_reads >= TRICKLE_READS:
            # A short read has emptied the stream's buffer, so the stream has not paused the pipe.
            self._pipe.pause_reading()
            self._rests_until = now + REST_SECONDS
        return chunk
