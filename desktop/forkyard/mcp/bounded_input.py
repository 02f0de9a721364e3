"""Reads the client's messages in bounded memory. The library would hold a line of any length."""

import io
import json
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, BinaryIO

from forkyard.api.values.tools import TEXT_BYTES

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

# JSON can spell one byte of text with six, and the rest of a message needs room too.
LINE_BYTES = 8 * TEXT_BYTES
_EDGE = 1000
_ID = rb'"id"\s*:\s*(-?\d{1,20}|"[\w.:-]*")'
_ID_FIRST = re.compile(rb"\A\s*\{[^{}]*?" + _ID)
_ID_LAST = re.compile(_ID + rb"[^{}]*\}\s*\Z")


def bounded(source: BinaryIO) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BufferedReader(_Lines(source)), encoding="utf-8")


class _Lines(io.RawIOBase):
    def __init__(self, source: BinaryIO) -> None:
        self._lines, self._rest = _lines(source), b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer)
        line = self._rest or next(self._lines, b"")
        piece, self._rest = line[: len(view)], line[len(view) :]
        view[: len(piece)] = piece
        return len(piece)


def _lines(source: BinaryIO) -> Iterator[bytes]:
    while line := source.readline(LINE_BYTES):
        if len(line) < LINE_BYTES or line.endswith(b"\n"):
            yield line
            continue
        tail = line[-_EDGE:]
        while not tail.endswith(b"\n") and (more := source.readline(LINE_BYTES)):
            tail = (tail + more[-_EDGE:])[-_EDGE:]
        if found := _ID_FIRST.search(line[:_EDGE]) or _ID_LAST.search(tail):
            yield _stand_in(found[1])


def _stand_in(request_id: bytes) -> bytes:
    """A call that is just over the limit, so that its caller gets the usual refusal."""
    params = json.dumps({"name": "status", "arguments": {"text": "x" * (TEXT_BYTES + 1)}}).encode()
    return b'{"jsonrpc":"2.0","id":%b,"method":"tools/call","params":%b}\n' % (request_id, params)
