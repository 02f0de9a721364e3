"""Messages over a pair of pipes. Neither end ever waits for the other to read or to write.

A message is a line: a mark, a JSON header, a tab, and a body, which is a request or an answer.
"""

import json
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import IO, Any

Header = dict[str, Any]
BEAT_SECONDS = 2.0
_MARK = b"forkyard-link\t"  # A login's start-up files may print first.
_PIECE = 65_536


class Channel:
    def __init__(self, source: IO[bytes], sink: IO[bytes], longest: float = float("inf")) -> None:
        """A message is cut off soon after `longest` bytes."""
        self._heard_at = self._beat_at = time.monotonic()
        self._received: SimpleQueue[tuple[Header, bytes] | None] = SimpleQueue()
        self._unsent: SimpleQueue[bytes | None] = SimpleQueue()
        threading.Thread(target=self._read, args=(source, longest), daemon=True).start()
        threading.Thread(target=self._write, args=(sink,), daemon=True).start()

    def send(self, header: Header, body: bytes = b"") -> None:
        self._unsent.put(b"%s%s\t%s\n" % (_MARK, json.dumps(header).encode(), body))

    def messages(
        self, patience: float, beat: Callable[[], Header] = dict
    ) -> Iterator[tuple[Header, bytes]]:
        """Until either end closes, or the other is silent for `patience` seconds.

        Meanwhile it sends `beat()` now and then, so that the other end hears of this one.
        """
        while time.monotonic() - self._heard_at < patience:
            if time.monotonic() - self._beat_at >= BEAT_SECONDS:
                self._beat_at = time.monotonic()
                self.send(beat())
            with suppress(Empty):
                if (message := self._received.get(timeout=BEAT_SECONDS / 2)) is None:
                    return
                yield message

    def close(self) -> None:
        """What was sent before still goes out."""
        self._unsent.put(None)
        self._received.put(None)

    def _read(self, source: IO[bytes], longest: float) -> None:
        line = bytearray()
        with suppress(OSError), source:
            # In pieces, as a long message on a slow link is no silence.
            while piece := source.readline(_PIECE):
                self._heard_at = time.monotonic()
                if len(line) < longest + _PIECE:
                    line += piece
                if piece.endswith(b"\n"):
                    header, _, body = bytes(line).partition(_MARK)[2].partition(b"\t")
                    line.clear()
                    with suppress(ValueError, TypeError, RecursionError):
                        self._received.put((dict(json.loads(header)), body.rstrip()))
        self._received.put(None)

    def _write(self, sink: IO[bytes]) -> None:
        with suppress(OSError), sink:
            for line in iter(self._unsent.get, None):
                sink.write(line)
                sink.flush()
