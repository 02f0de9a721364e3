"""The files of a change with their sizes and contents, whatever .gitattributes says of them."""

import codecs
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from forkyard.forks.git.checkout import GITLINK, differences
from forkyard.hosts.git import Git

LARGE_FILE = 5_000_000
_FILES_AT_ONCE = 40  # Bounds the memory, as no large file is read.
_SAMPLE = 8000
_NOT_TEXT = re.compile("[\x01-\x08\x0e-\x1a\x1c-\x1f\ufffd]")


@dataclass(frozen=True)
class Version:
    mode: str
    blob: str
    size: int
    content: bytes | None  # None for a large file.

    @property
    def is_utf16(self) -> bool:
        return (self.content or b"").startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))

    @property
    def is_binary(self) -> bool:
        """A large file counts as one: it is not read, and it has a risk note."""
        return self.text is None

    @cached_property
    def text(self) -> str | None:
        """None for a large file or a true binary. To git, one stray NUL makes a binary."""
        if self.content is None:
            return None
        text = self.content.decode("utf-16" if self.is_utf16 else "utf-8-sig", errors="replace")
        if "\0" not in text:
            return text
        sample = text.replace("\0", "")[:_SAMPLE]
        return text if len(_NOT_TEXT.findall(sample)) < len(sample) / 20 else None


@dataclass(frozen=True)
class ChangedFile:
    """A renamed file is two of these: one deleted, and one added."""

    path: str
    old: Version | None
    new: Version | None

    @property
    def texts(self) -> tuple[str, str]:
        return (self.old and self.old.text) or "", (self.new and self.new.text) or ""


def changed_files(git: Git, base: str, tree: str) -> Iterator[ChangedFile]:
    changes = differences(git, base, tree)
    entries = [entry for change in changes for entry in (change.old, change.new) if entry]
    blobs = {entry.split()[1] for entry in entries if not entry.startswith(GITLINK)}
    listed = _ask(git, "--batch-check=%(objectsize)", blobs).split()
    sizes = dict(zip(blobs, map(int, listed), strict=True))
    # Small files come many at a time: a change of 10,000 should not start 250 processes.
    at_once = _FILES_AT_ONCE * LARGE_FILE // min(max(sizes.values(), default=0) + 1, LARGE_FILE)
    for first in range(0, len(changes), at_once):
        some = changes[first : first + at_once]
        wanted = {
            entry.split()[1] for change in some for entry in (change.old, change.new) if entry
        }
        contents = _read(git, {b: sizes[b] for b in wanted & blobs if sizes[b] <= LARGE_FILE})
        for change in some:
            old, new = (_version(entry, sizes, contents) for entry in (change.old, change.new))
            yield ChangedFile(change.path, old, new)


def _version(entry: str | None, sizes: dict[str, int], read: dict[str, bytes]) -> Version | None:
    if not entry:
        return None
    mode, blob = entry.split()
    return Version(mode, blob, sizes.get(blob, 0), b"" if mode == GITLINK else read.get(blob))


def _read(git: Git, sizes: dict[str, int]) -> dict[str, bytes]:
    output, start, contents = _ask(git, "--batch=", sizes), 0, {}
    for blob, size in sizes.items():
        contents[blob] = output[start + 1 : start + 1 + size]
        start += size + 2  # A line end before each, and one after.
    return contents


def _ask(git: Git, option: str, blobs: Iterable[str]) -> bytes:
    asked = "".join(f"{blob}\n" for blob in blobs).encode()
    return git.raw("cat-file", option, stdin=asked) if asked else b""
