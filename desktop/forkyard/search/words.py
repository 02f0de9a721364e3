"""Text as the index holds it, and a user's words as a query with no syntax of their own."""

import re
import unicodedata
from collections.abc import Callable

from forkyard.system.text import first_line, storable

START, END = "\x02", "\x03"  # Around each match.
EXCERPT = 160
_GAP = "\u200b"
# Thai, Japanese, Chinese and Korean set no space between words, so each character counts as one.
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")
_OWN_MARKS = re.compile(f"[\0{START}{END}]")
_LAST_WORD = re.compile(r"[^\W_]{3,}$")


def indexed(text: str) -> str:
    return _UNSPACED.sub(rf"{_GAP}\g<0>{_GAP}", _OWN_MARKS.sub(" ", storable(text)))


def query_for(words: str, completions: Callable[[str], list[str] | None]) -> str:
    """Each word must be there, whole or as the start of a longer one. Empty if none is a word.

    `completions` gives the index's words that start so, or None if there are too many.
    """
    wanted = filter(has_word, dict.fromkeys(indexed(words).split()))
    return " AND ".join(_either(word, completions) for word in wanted)


def has_word(text: str) -> bool:
    """Only letters and digits are indexed."""
    return any(map(str.isalnum, text))


def _either(word: str, completions: Callable[[str], list[str] | None]) -> str:
    # FTS5's own prefix query reads every match, and so slows down as the index grows.
    if not (last := _LAST_WORD.search(word)):
        return _quoted(word)
    lower, spellings = last[0].lower(), {word}
    plain = "".join(c for c in unicodedata.normalize("NFD", lower) if not unicodedata.combining(c))
    for start in {lower, plain}:
        if (found := completions(start)) is None:
            return f"{_quoted(word)}*"
        spellings.update(word[: last.start()] + each for each in found if each != lower)
    return f"({' OR '.join(map(_quoted, sorted(spellings)))})"


def _quoted(word: str) -> str:
    return '"' + word.replace('"', '""') + '"'


def excerpt(marked: str, *, is_path: bool = False) -> tuple[str, str]:
    """Of a text with marked matches: the line that has most, cut around its first, and that one."""
    lines = marked.replace(_GAP, "").split("\n")
    before, _, rest = max(lines, key=lambda line: line.count(START)).partition(START)
    match, _, after = rest.replace(START, "").partition(END)
    after = after.replace(END, "")
    if is_path:
        return before + match + after, match
    before = before.lstrip()
    if len(before) + len(match) + len(after) > EXCERPT and len(before) > EXCERPT // 4:
        before = "…" + before[-(EXCERPT // 4) :].split(" ", 1)[-1]
    return first_line(before + match + after, EXCERPT), match
