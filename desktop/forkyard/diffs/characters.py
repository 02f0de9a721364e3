"""Turns any bytes into text that is safe to show, and measures and searches it."""

import re
from collections.abc import Iterator

TAB_COLUMNS = 4

# Controls, and what could hide code or reorder it on screen.
_HIDDEN = re.compile(
    "[\x00-\x08\x0a-\x1f\x7f-\x9f\u200b\u2028-\u202e\u2060-\u2069\ud800-\udfff"
    "\U000e0000-\U000e007f]"
)


def decode(raw: bytes) -> str:
    """A byte that is not UTF-8 shows as an escape, so that a change to it can be seen."""
    return raw.decode(errors="backslashreplace")


def visible(text: str) -> str:
    """Give each invisible character a sign. The length stays, and so do all offsets."""
    return _HIDDEN.sub(lambda m: chr(0x2400 + ord(m[0])) if m[0] < " " else "\ufffd", text)


def columns_of(text: str) -> int:
    """The width in a fixed-pitch font, counting a tab or a control as one."""
    if text.isascii():
        return len(text)
    from wcwidth import wcwidth  # Its tables take 6 MB in each process.

    return sum(abs(wcwidth(each)) for each in text)


def fold_case(text: str) -> str:
    """Lower case of the same length, which `lower` and `casefold` do not promise."""
    return text.replace("İ", "i").lower().replace("ς", "σ")


def occurrences(text: str, query: str) -> Iterator[int]:
    """Where `query` starts in `text`, in any case."""
    text, query = fold_case(text), fold_case(query)
    at = text.find(query) if query else -1
    while at >= 0:
        yield at
        at = text.find(query, at + len(query))
