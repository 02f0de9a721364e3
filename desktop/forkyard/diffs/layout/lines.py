"""Makes a file's line ready to paint: its text near the screen, its marks and its note."""

from bisect import bisect_right
from functools import lru_cache
from itertools import accumulate

from forkyard.diffs.blobs import Text
from forkyard.diffs.characters import TAB_COLUMNS, columns_of, visible
from forkyard.diffs.layout.words import Marks, changed_words, pair_lines
from forkyard.diffs.model import BAND_COLUMNS, LONGEST_WRAPPED, Line, Side
from forkyard.diffs.patches import Edit

# A longer line is sent a slice at a time. A slice covers its band and a wide screen after it.
_SLICE = 4 * BAND_COLUMNS
_PIECE = 64
PAIRED_CELLS = 1600


def plain_line(text: Text, number: int, band: int) -> Line:
    """Where lines wrap, `band` is inverted, and only the very longest are cut."""
    content = text.lines(number)
    if len(content) <= _SLICE:
        return Line(number, visible(content), 0, 0, column_at(content, len(content)))
    if band < 0 and len(content) <= LONGEST_WRAPPED:
        return Line(
            number, visible(content).replace("\t", " "), 0, 0, column_at(content, len(content))
        )
    band = ~band if band < 0 else band
    start = column = min(band * BAND_COLUMNS, len(content))
    if not content.isascii():
        columns = _piece_columns(text, number)
        piece = bisect_right(columns, band * BAND_COLUMNS) - 1
        start, column = min(piece * _PIECE, len(content)), columns[piece]
    shown = visible(content[start : start + _SLICE]).replace("\t", " ")
    width = len(content) if content.isascii() else _piece_columns(text, number)[-1]
    return Line(number, shown, start, column, width)


def folds_of(content: str, columns: int) -> int:
    if len(content) > LONGEST_WRAPPED or (
        len(content) <= columns and content.isascii() and "\t" not in content
    ):
        return 1
    return max(-(-column_at(content, len(content)) // columns), 1)


def changed_line(texts: tuple[Text, Text], edit: Edit, side: Side, number: int, band: int) -> Line:
    line = plain_line(texts[side], number, band)
    raw = texts[side].raw(number)
    note = "" if raw.endswith(b"\n") else "no newline at end of file"
    if not (pair := _pair_of(texts, edit, side, number)):
        return line._replace(note=note)
    other = texts[1 - side].raw(pair[1 - side])
    if not note and other.endswith(b"\n") and raw.endswith(b"\r\n") != other.endswith(b"\r\n"):
        note = "CRLF" if raw.endswith(b"\r\n") else "LF"
    if raw.startswith(b"\xef\xbb\xbf") and not other.startswith(b"\xef\xbb\xbf"):
        note = "byte-order mark"
    return line._replace(marks=_marks(texts, pair)[side], note=note)


def column_at(content: str, character: int) -> int:
    before = content[:character]
    return columns_of(before if len(content) > _SLICE else before.expandtabs(TAB_COLUMNS))


def _pair_of(
    texts: tuple[Text, Text], edit: Edit, side: Side, number: int
) -> tuple[int, int] | None:
    """The old and new numbers of this line and its counterpart."""
    if edit.removed == edit.added == 1 or edit.removed * edit.added > PAIRED_CELLS:
        offset = number - (edit.new if side else edit.old)
        paired = offset < min(edit.removed, edit.added)
        return (edit.old + offset, edit.new + offset) if paired else None
    return next((pair for pair in pairs_in(texts, edit) if pair[side] == number), None)


@lru_cache(maxsize=64)
def pairs_in(texts: tuple[Text, Text], edit: Edit) -> list[tuple[int, int]]:
    if not (edit.removed and edit.added):
        return []
    old = texts[0].lines(edit.old, edit.removed).split("\n")
    new = texts[1].lines(edit.new, edit.added).split("\n")
    return [(edit.old + i, edit.new + j) for i, j in pair_lines(old, new)]


@lru_cache(maxsize=64)
def _marks(texts: tuple[Text, Text], pair: tuple[int, int]) -> tuple[Marks, Marks]:
    return changed_words(texts[0].lines(pair[0]), texts[1].lines(pair[1]))


@lru_cache(maxsize=64)
def _piece_columns(text: Text, number: int) -> list[int]:
    content = text.lines(number)
    pieces = (content[at : at + _PIECE] for at in range(0, len(content), _PIECE))
    return list(accumulate(map(columns_of, pieces), initial=0))
