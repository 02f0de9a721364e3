"""A file's content without a part of its change."""

from typing import NamedTuple

from forkyard.diffs.document import Document
from forkyard.diffs.layout.sheet import Sheet
from forkyard.diffs.model import LINK_MODE, FileChange, Kind, Side
from forkyard.diffs.patches import Edit
from forkyard.system.errors import ForkyardError

_QUOTED_CHARACTERS = 2000
_SAME_HUNK = 8  # Edits with no more lines between them are shown with no gap.

Lines = tuple[set[int], set[int]]  # Removed lines and added ones, by number.


class Discard(NamedTuple):
    file: FileChange
    content: bytes | None = None  # None for the whole file.
    words: str = ""  # For the author.


def hunk_at(sheet: Sheet, y: int) -> Discard | None:
    """The hunk that has this row, or that follows this gap. On a header, the whole file."""
    for file, top, block in sheet.blocks_between(y, y + 1):
        if file < 0 or block.card:
            break
        if block.kind not in (Kind.SAME, Kind.CHANGED, Kind.GAP):
            return Discard(sheet.document.files[file])
        hunks = _hunks(sheet.document.edits[file])
        row = (y - top) // block.row_height(sheet.view.heights)
        for hunk in hunks:
            end = hunk[-1].new + hunk[-1].added
            is_near = hunk[0].new - _SAME_HUNK // 2 <= block.new + row < end + _SAME_HUNK // 2
            if (
                block.edit in hunk
                if block.edit
                else (hunk[0].new > block.new if block.gap else is_near)
            ):
                removed = {n for edit in hunk for n in range(edit.old, edit.old + edit.removed)}
                added = {n for edit in hunk for n in range(edit.new, edit.new + edit.added)}
                return _without(sheet.document, file, (removed, added))
    return None


def lines_between(sheet: Sheet, top: int, bottom: int) -> Discard | None:
    """The changed lines in these rows. In a split view, those of both sides."""
    chosen: dict[int, Lines] = {}
    for file, y, block in sheet.blocks_between(top, bottom + 1):
        if block.kind is Kind.CHANGED:
            height = block.row_height(sheet.view.heights)
            rows = slice(max((top - y) // height, 0), (bottom - y) // height + 1)
            for side in Side:
                chosen.setdefault(file, (set(), set()))[side].update(block.numbers(side)[rows])
    if len(chosen) > 1:
        raise ForkyardError("Select lines of one file at a time. Nothing was discarded.")
    return next((_without(sheet.document, file, lines) for file, lines in chosen.items()), None)


def _hunks(edits: list[Edit]) -> list[list[Edit]]:
    hunks: list[list[Edit]] = []
    for edit in edits:
        if not hunks or edit.new - hunks[-1][-1].new - hunks[-1][-1].added > _SAME_HUNK:
            hunks.append([])
        hunks[-1].append(edit)
    return hunks


def _without(document: Document, file: int, lines: Lines) -> Discard:
    change, (removed, added) = document.files[file], lines
    is_all = (len(removed), len(added)) == (change.removed, change.added)
    if (is_all and not (change.old.blob and change.new.blob)) or LINK_MODE in (
        change.old.mode,
        change.new.mode,
    ):
        return Discard(change)
    old, new = (document.text(file, side) for side in Side)
    pieces, at = [], 1
    for edit in document.edits[file]:
        pieces.append(new.raw(at, edit.new - at))
        pieces += [old.raw(n) for n in range(edit.old, edit.old + edit.removed) if n in removed]
        pieces += [new.raw(n) for n in range(edit.new, edit.new + edit.added) if n not in added]
        at = edit.new + edit.added
    pieces = [*filter(None, [*pieces, new.raw(at, new.line_count + 1 - at)])]
    # A last line with no ending may no longer be the last.
    ended = [piece if piece.endswith(b"\n") else piece + b"\n" for piece in pieces[:-1]]
    quote = [f"-{old.lines(n)}" for n in sorted(removed)] + [
        f"+{new.lines(n)}" for n in sorted(added)
    ]
    words = f"This part of your change to {change.path}:\n" + "\n".join(quote)[:_QUOTED_CHARACTERS]
    return Discard(change, b"".join(ended + pieces[-1:]), words)
