"""A file's bytes as text for an editor, and the edited text as bytes again."""

import codecs
import re
from dataclasses import dataclass
from difflib import SequenceMatcher

from forkyard.diffs.characters import visible
from forkyard.system.errors import BadInputError
from forkyard.system.text import byte_size

LARGEST_EDITED = 1_000_000
LONGEST_LINE = 10_000
LATIN_1 = "Latin-1"
_MARKS = {
    codecs.BOM_UTF8: "UTF-8",
    codecs.BOM_UTF32_LE: "UTF-32-LE",
    codecs.BOM_UTF32_BE: "UTF-32-BE",
    codecs.BOM_UTF16_LE: "UTF-16-LE",
    codecs.BOM_UTF16_BE: "UTF-16-BE",
    b"": "UTF-8",
}
# An editor would take these for line breaks, and git does not.
_BREAKS = re.compile("[\r\0\u2028\u2029\ufdd0\ufdd1]")
_LONG_LINE = re.compile(f"^(.{{{LONGEST_LINE}}}).+", re.MULTILINE)


@dataclass(frozen=True)
class Text:
    shown: str  # Its lines end in "\n".
    why_fixed: str  # Why it cannot be edited here, if that is so.
    encoding: str
    _mark: bytes
    _stored: str

    def edited(self, shown: str) -> bytes:
        """The file with this text. Its mark, its encoding and each line's ending stay."""
        if self._mark and not self.shown.startswith("\ufeff"):  # A pasted mark would be a second.
            shown = shown.removeprefix("\ufeff")
        lines = shown.split("\n")
        endings = _endings_after(self.shown.split("\n"), re.findall("\r?\n", self._stored), lines)
        text = "".join(map(str.__add__, lines, [*endings[:-1], ""]))
        try:
            return self._mark + text.encode(self.encoding)
        except UnicodeEncodeError as error:
            line = text.count("\n", 0, error.start) + 1
            raise BadInputError(
                f"Line {line:,} has {visible(text[error.start])}, which {self.encoding} "
                "cannot hold. Nothing was saved."
            ) from None


def text_of(content: bytes) -> Text | None:
    """None if the file is not text."""
    mark = next(filter(content.startswith, _MARKS))
    try:
        encoding, stored = _MARKS[mark], content[len(mark) :].decode(_MARKS[mark])
    except UnicodeDecodeError:  # Latin-1 gives every byte back as it was, whatever it meant.
        mark, encoding, stored = b"", LATIN_1, content.decode(LATIN_1)
    if "\0" in stored[:8000]:
        return None
    shown, breaks = _BREAKS.subn("\ufffd", stored.replace("\r\n", "\n"))
    shown, cut = _LONG_LINE.subn(r"\1…", shown)
    why = ""
    if cut:
        why = f"Lines of over {LONGEST_LINE:,} characters are cut short"
    elif breaks:
        why = "It has control characters that saving would change"
    elif len(content) > LARGEST_EDITED:
        why = f"It is over {byte_size(LARGEST_EDITED)}"
    return Text(shown, why, encoding, mark, stored)


def _endings_after(old: list[str], endings: list[str], new: list[str]) -> list[str]:
    """An ending for each of `new`: its own from before, or that of the line that stood there."""
    if len(set(endings)) < 2:
        return (endings[:1] or ["\n"]) * len(new)
    endings = [*endings, endings[-1]]  # For the last line, if it gains one.
    # Matching is slow on long files, so it is left what lies between the first and last edit.
    head = _shared_start(old, new)
    tail = _shared_start(old[head:][::-1], new[head:][::-1])
    between = SequenceMatcher(None, old[head : len(old) - tail], new[head : len(new) - tail])
    found = endings[:head]
    for _, start, end, first, last in between.get_opcodes():
        theirs = endings[head + start : head + end] or [endings[max(head + start - 1, 0)]]
        found += [theirs[min(at, len(theirs) - 1)] for at in range(last - first)]
    return found + endings[len(old) - tail :]


def _shared_start(old: list[str], new: list[str]) -> int:
    shortest = min(len(old), len(new))
    return next((at for at in range(shortest) if old[at] != new[at]), shortest)
