"""Syntax colour, in a helper process of its own, so that a slow lexer never holds back text.

A file is lexed from its start, a few milliseconds at a time, and only as far as the user has
looked. Until that reaches the lines on screen, they are lexed alone, as a guess.
"""

import re
import time
from array import array
from bisect import bisect_right
from collections import OrderedDict
from collections.abc import Iterator
from functools import cache
from itertools import chain

from pygments import token
from pygments.lexer import Lexer
from pygments.lexers.special import TextLexer

from forkyard.diffs.blobs import Blobs
from forkyard.diffs.characters import decode
from forkyard.diffs.colour.languages import lexer_for, lexer_named
from forkyard.diffs.colour.syntax import Colouring, Passage, Spans, Syntax
from forkyard.diffs.document import first_path
from forkyard.diffs.model import Comparison, Version
from forkyard.hosts.git import Git

_KEPT_FILES = 64
_KEPT_CHARACTERS = 16_000_000
_CLASSES = {
    token.Keyword: Syntax.KEYWORD,
    token.Keyword.Constant: Syntax.CONSTANT,
    token.Keyword.Type: Syntax.TYPE,
    token.Operator: Syntax.OPERATOR,
    token.Operator.Word: Syntax.KEYWORD,
    token.String: Syntax.STRING,
    token.String.Escape: Syntax.CONSTANT,
    token.String.Interpol: Syntax.CONSTANT,
    token.Number: Syntax.CONSTANT,
    token.Comment: Syntax.COMMENT,
    token.Comment.Preproc: Syntax.KEYWORD,
    token.Name.Function: Syntax.FUNCTION,
    token.Name.Decorator: Syntax.FUNCTION,
    token.Name.Class: Syntax.TYPE,
    token.Name.Exception: Syntax.TYPE,
    token.Name.Builtin: Syntax.CONSTANT,
    token.Name.Constant: Syntax.CONSTANT,
    token.Name.Attribute: Syntax.CONSTANT,
    token.Name.Tag: Syntax.TAG,
    token.Generic.Heading: Syntax.FUNCTION,
    token.Generic.Subheading: Syntax.FUNCTION,
    token.Generic.Inserted: Syntax.TAG,
    token.Generic.Deleted: Syntax.KEYWORD,
}


class Lexed:
    """A text and the colours found in it so far: where each starts, and its class."""

    def __init__(self, text: str, lexer: Lexer) -> None:
        text = text.replace("\r\n", "\n").replace("\ufeff", " ") + "\n"
        self.length = len(text)
        self._lines = array("q", chain([0], map(re.Match.end, re.finditer("\n", text))))
        self._tokens: Iterator[tuple[int, token._TokenType, str]]
        self._tokens = iter(lexer.get_tokens_unprocessed(text))
        self._starts, self._classes = array("q", [0]), bytearray([Syntax.PLAIN])
        self._reached = 0

    def advance(self, line: int, character: int, deadline: float) -> bool:
        """Lex up to this place, or until the deadline. Says whether the place was reached."""
        goal = self._lines[line - 1] + character
        while self._reached < goal:
            try:
                _, kind, value = next(self._tokens)
            except Exception:  # The end, or a lexer's bug: either way, the rest is plain.
                kind, value = token.Text, " " * (self.length - self._reached)
            if (syntax := _class_of(kind)) != self._classes[-1]:
                self._starts.append(self._reached)
                self._classes.append(syntax)
            self._reached += len(value)
            if time.monotonic() > deadline:
                break
        return self._reached >= goal

    def spans(self, line: int, start: int, length: int) -> Spans:
        first = self._lines[line - 1] + start
        found = array("H")
        for at in range(bisect_right(self._starts, first) - 1, len(self._starts)):
            begins = max(self._starts[at] - first, 0)
            if begins >= length:
                break
            ends = self._starts[at + 1] - first if at + 1 < len(self._starts) else length
            if self._classes[at] and ends > begins:
                found.extend((begins, min(ends, length), self._classes[at]))
        return found


_files: OrderedDict[tuple[str, str], Lexed] = OrderedDict()


def prepare(comparison: Comparison | None) -> None:
    """Load the first file's lexer while the other helper is still reading the diff."""
    lexer_for(first_path(comparison) if comparison else "")


def guess(passages: list[Passage]) -> list[Colouring | None]:
    """Colours from the passages alone: quick, but wrong if one starts inside a string."""
    results: list[Colouring | None] = []
    for version, lines in passages:
        if not (lexer := lexer_for(version.path)):
            results.append(Colouring([array("H")] * len(lines), exact=True))
            continue
        lexed = Lexed("\n".join(text for _, _, text in lines), lexer)
        lexed.advance(len(lines), len(lines[-1][2]), deadline=float("inf"))
        spans = [lexed.spans(at + 1, 0, len(text)) for at, (_, _, text) in enumerate(lines)]
        results.append(Colouring(spans, exact=False))
    return results


def snippet(name: str, text: str) -> list[Spans]:
    lines = text.split("\n")
    if not (lexer := lexer_named(name) or lexer_for(name)):
        return []
    lexed = Lexed(text, lexer)
    lexed.advance(len(lines), len(lines[-1]), deadline=float("inf"))
    return [lexed.spans(at, 0, len(line)) for at, line in enumerate(lines, 1)]


def settle(repo: str, passages: list[Passage], seconds: float) -> list[Colouring | None]:
    """Colours from the whole file, for those passages that lexing reaches within `seconds`."""
    blobs = Blobs(Git(repo))
    blobs.fetch(version for version, _ in passages if (version.blob, version.path) not in _files)
    deadline = time.monotonic() + seconds
    results: list[Colouring | None] = []
    for version, lines in passages:
        lexed = _whole_file(blobs, version)
        number, start, text = lines[-1]
        if lexed.advance(number, start + len(text), deadline):
            spans = [lexed.spans(n, at, len(shown)) for n, at, shown in lines]
            results.append(Colouring(spans, exact=True))
        else:
            results.append(None)
    return results


def _whole_file(blobs: Blobs, version: Version) -> Lexed:
    key = version.blob, version.path
    if key not in _files:
        lexer = lexer_for(version.path) or TextLexer()
        _files[key] = Lexed(decode(blobs.text(version).content), lexer)
    _files.move_to_end(key)
    while len(_files) > _KEPT_FILES or (
        len(_files) > 8 and sum(file.length for file in _files.values()) > _KEPT_CHARACTERS
    ):
        _files.popitem(last=False)
    return _files[key]


@cache
def _class_of(kind: token._TokenType) -> Syntax:
    known = [_CLASSES[part] for part in kind.split() if part in _CLASSES]
    return known[-1] if known else Syntax.PLAIN
