"""Text in all files of a tree."""

import os
from contextlib import aclosing
from typing import NamedTuple

from forkyard.diffs.characters import decode, occurrences, visible
from forkyard.hosts.git import Git

MOST_HITS = 500
_BEFORE, _SHOWN = 24, 200  # Characters.
_GREP = (
    *("grep", "-z", "--line-number", "--no-column", "--full-name", "--no-color", "-I"),
    *("--no-textconv", "--no-recurse-submodules", "--fixed-strings", "--ignore-case"),
)


class Hit(NamedTuple):
    path: str
    line: int
    excerpt: str


async def search_files(repo: str, tree: str, text: str) -> list[Hit]:
    """In the order of their paths. It stops at one more than MOST_HITS."""
    hits: list[Hit] = []
    record = b""
    if not text or "\n" in text or "\0" in text:
        return hits
    async with aclosing(Git(repo).lines(*_GREP, "-e", text, tree, "--")) as lines:
        async for line in lines:
            record += line
            if record.count(b"\0") < 2:  # The path has a line break in it.
                record += b"\n"
                continue
            (name, number, content), record = record.split(b"\0", 2), b""
            path = os.fsdecode(name).removeprefix(f"{tree}:")
            hits.append(Hit(path, int(number), _excerpt(decode(content).strip(), text)))
            if len(hits) > MOST_HITS:
                break
    return hits


def _excerpt(line: str, text: str) -> str:
    start = max(next(occurrences(line, text), 0) - _BEFORE, 0)
    return ("…" if start else "") + visible(line[start : start + _SHOWN]).replace("\t", " ")
