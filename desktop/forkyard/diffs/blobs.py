"""Reads files from git's object store, many at a time, and keeps the recent ones."""

import io
from array import array
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import accumulate

from forkyard.diffs.characters import decode
from forkyard.diffs.model import Version
from forkyard.hosts.git import Git
from forkyard.system.errors import ForkyardError

_BATCH_BYTES = 8_000_000
_KEPT_BYTES = 32_000_000
_KEPT_AT_LEAST = 4


class Text:
    """A file's lines, as one buffer and an index."""

    def __init__(self, content: bytes) -> None:
        self.content = content

    @cached_property
    def _starts(self) -> "array[int]":
        return array("q", accumulate(map(len, io.BytesIO(self.content)), initial=0))

    @property
    def line_count(self) -> int:
        return self.content.count(b"\n") + (self.content[-1:] not in (b"", b"\n"))

    def raw(self, first: int, count: int = 1) -> bytes:
        return self.content[self._starts[first - 1] : self._starts[first - 1 + count]]

    def lines(self, first: int, count: int = 1) -> str:
        """Lines joined by plain newlines, without the last one's ending."""
        return decode(self.raw(first, count).replace(b"\r\n", b"\n").removesuffix(b"\n"))


class Blobs:
    def __init__(self, git: Git) -> None:
        self._git = git
        self._kept: OrderedDict[str, Text] = OrderedDict()
        self._kept_bytes = 0

    def sizes(self, blobs: Iterable[str]) -> dict[str, int]:
        """The blobs' sizes. A submodule's commit is not in this repository, and has none."""
        asked = "".join(f"{blob}\n" for blob in blobs if blob).encode()
        lines = self._git.text("cat-file", "--batch-check", "--buffer", stdin=asked).splitlines()
        return {parts[0]: int(parts[2]) for parts in map(str.split, lines) if len(parts) == 3}

    def text(self, version: Version) -> Text:
        [(_, text)] = self.each([version]) if version.blob else [("", Text(b""))]
        return text

    def fetch(self, versions: Iterable[Version]) -> None:
        """Read ahead, to save a git process for each file."""
        for _ in self.each(versions):
            pass

    def each(self, versions: Iterable[Version]) -> Iterator[tuple[str, Text]]:
        batch: list[str] = []
        batch_bytes = 0
        for blob, size in {v.blob: v.size for v in versions if v.blob}.items():
            if blob in self._kept:
                self._kept.move_to_end(blob)
                yield blob, self._kept[blob]
                continue
            batch.append(blob)
            batch_bytes += size
            if batch_bytes > _BATCH_BYTES:
                yield from self._read(batch)
                batch, batch_bytes = [], 0
        if batch:
            yield from self._read(batch)

    def _read(self, blobs: list[str]) -> Iterator[tuple[str, Text]]:
        asked = "".join(f"{blob}\n" for blob in blobs).encode()
        output = io.BytesIO(self._git.raw("cat-file", "--batch", "--buffer", stdin=asked))
        for blob in blobs:
            header = output.readline().split()
            if len(header) != 3:
                raise ForkyardError(f"The repository has lost the object {blob}. Run git fsck.")
            text = self._kept[blob] = Text(output.read(int(header[2])))
            output.read(1)
            self._kept_bytes += len(text.content)
            while self._kept_bytes > _KEPT_BYTES and len(self._kept) > _KEPT_AT_LEAST:
                self._kept_bytes -= len(self._kept.popitem(last=False)[1].content)
            yield blob, text
