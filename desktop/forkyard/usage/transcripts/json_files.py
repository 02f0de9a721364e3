"""Reads what is new in a JSON transcript, in bounded memory."""

import codecs
import os
from collections.abc import Callable, Iterator
from hashlib import blake2b
from io import BufferedReader
from pathlib import Path
from typing import Any

from zstandard import ZstdDecompressor, ZstdError

from forkyard.system.files import decode_text
from forkyard.usage.transcripts.batch import Collector, Cursor
from forkyard.usage.transcripts.parser import Parser

LINE_LIMIT = 64 * 1024 * 1024
_BLOCK = 256 * 1024  # It stays in the processor's cache.
_STRIDE = 4 * 1024 * 1024
_SAMPLE = 4096
_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)


def read_json_file(
    parser_type: Callable[[Path, str, Collector], Parser[Any, Any]],
    cursor: Cursor,
    stamp: str,
    collector: Collector,
) -> Iterator[Cursor]:
    """Yields how far it has got every few megabytes. The last cursor has the stamp."""
    path = Path(cursor.path)
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        # A file that changed and did not grow was rewritten.
        if size <= cursor.position or _fingerprint(file, cursor.position) != cursor.fingerprint:
            cursor = Cursor(cursor.path)
        parser = parser_type(path, cursor.state, collector)
        collector.skipped = cursor.skipped

        def cursor_at(position: int, stamp: str = "") -> Cursor:
            place = position, _fingerprint(file, position), parser.saved_state()
            return Cursor(cursor.path, stamp, *place, collector.skipped)

        file.seek(0)
        if path.suffix == ".zst":
            _read_compressed(file, parser)
            yield Cursor(cursor.path, stamp, skipped=collector.skipped)
            return
        if path.suffix == ".json" or file.read(4).startswith(_WIDE_MARKS):
            _read_whole(file, size, parser)
            yield Cursor(cursor.path, stamp, skipped=collector.skipped)
            return
        position, buffer = cursor.position, bytearray(_BLOCK)
        while position < size and (length := _read_block(file, position, parser, buffer)):
            position += length
            if position % _STRIDE < length and position < size:
                yield cursor_at(position)
        yield cursor_at(position, stamp)


def _read_block(
    file: BufferedReader, start: int, parser: Parser[Any, Any], buffer: bytearray
) -> int:
    """Reads some whole lines and returns their length: 0 if only an unfinished one is left."""
    file.seek(start)
    filled = file.readinto(buffer)
    if length := buffer.rfind(b"\n", 0, filled) + 1:
        parser.read(memoryview(buffer)[:length])
        return length
    length, is_ended = filled, False
    while not is_ended and (block := file.read(_BLOCK)):
        is_ended = b"\n" in block
        length += block.index(b"\n") + 1 if is_ended else len(block)
    if length > LINE_LIMIT:
        parser.collector.skipped += is_ended
        return length if is_ended else 0
    file.seek(start)
    if not is_ended:
        return length if parser.read_if_whole(file.read(length)) else 0
    parser.read(file.read(length))
    return length


def _read_compressed(file: BufferedReader, parser: Parser[Any, Any]) -> None:
    """Codex compresses a session once it is old, and never adds to it."""
    lines = BufferedReader(ZstdDecompressor().stream_reader(file, read_across_frames=True))
    try:
        while line := lines.readline(LINE_LIMIT):
            parser.read(line)
    except ZstdError:
        parser.collector.skipped += 1


def _read_whole(file: BufferedReader, size: int, parser: Parser[Any, Any]) -> None:
    """One document, or lines that an editor saved as UTF-16."""
    if size > LINE_LIMIT:
        parser.collector.skipped += 1
        return
    file.seek(0)
    text = file.read(size)
    if not text.startswith(_WIDE_MARKS):
        parser.collector.skipped += not parser.read_if_whole(text)
        return
    try:
        parser.read(decode_text(text).encode())
    except UnicodeError:
        parser.collector.skipped += 1


def _fingerprint(file: BufferedReader, position: int) -> str:
    if not position:
        return ""
    length = min(position, _SAMPLE)
    file.seek(0)
    head = file.read(length)
    file.seek(position - length)
    return blake2b(head + file.read(length), digest_size=8).hexdigest()
