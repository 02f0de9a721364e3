"""Syntax colours as they travel between the window and the lexer's process."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from forkyard.diffs.model import Version

# Start, end and class, three numbers a span: flat, so that unpickling makes few objects.
Spans = Sequence[int]


class Syntax(IntEnum):
    PLAIN = 0
    KEYWORD = 1
    OPERATOR = 2
    STRING = 3
    CONSTANT = 4
    COMMENT = 5
    FUNCTION = 6
    TYPE = 7
    TAG = 8


class Passage(NamedTuple):
    """Lines of one file, in order: each one's number, first character and shown text."""

    version: Version
    lines: list[tuple[int, int, str]]


class Colouring(NamedTuple):
    spans: list[Spans]
    exact: bool
