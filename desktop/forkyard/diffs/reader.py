"""What the window asks of the helper process that holds its diff."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from forkyard.diffs.copying import Point, text_between
from forkyard.diffs.discarding import Discard, hunk_at, lines_between
from forkyard.diffs.document import read_document
from forkyard.diffs.layout.sheet import Sheet
from forkyard.diffs.model import TILE_PIXELS, Comparison, FileChange, Place, Row, Side, Spot, View
from forkyard.diffs.outline import Outline, outline
from forkyard.diffs.searching import Search

Tiles = dict[int, list[Row]]

_document = lru_cache(maxsize=2)(read_document)
_latest: list[Sheet] = []


class Contents(NamedTuple):
    """A diff's files and all that takes a pass over them, so that the UI thread makes none."""

    files: list[FileChange]
    outline: Outline
    by_path: dict[str, int]
    generated: frozenset[str]
    added: int
    removed: int
    most_lines: int


class Screen(NamedTuple):
    """A new layout, with all that it takes to paint it at once."""

    tops: Sequence[int]
    top: int
    tiles: Tiles
    located: list[int | None]


class Found(NamedTuple):
    total: int
    number: int
    place: Place | None


def warm_up() -> None:
    """Calling this imports the module, so that the first diff need not wait for that."""


def contents(comparison: Comparison) -> Contents:
    document = _document(comparison)
    files, paths = document.files, [file.path for file in document.files]
    counts = zip(files, document.new_line_counts, strict=True)
    return Contents(
        files,
        Outline.of(outline(paths, sum(file.guide is not None for file in files))),
        by_path={path: at for at, path in enumerate(paths)},
        generated=frozenset(file.path for file in files if file.generated),
        added=sum(file.added for file in files),
        removed=sum(file.removed for file in files),
        most_lines=max((count + max(f.removed - f.added, 0) for f, count in counts), default=0),
    )


def screen(
    view: View, anchor: Spot | None, offset: int, height: int, band: int, spots: Sequence[Spot]
) -> Screen:
    """Lay out `view` with `anchor` at `offset` pixels from the top, and locate `spots`."""
    sheet = _sheet(view)
    y = (sheet.y_of(anchor) if anchor else None) or 0
    top = max(min(y - offset, sheet.tops[-1] - height), 0)
    wanted = range(top // TILE_PIXELS, (top + height) // TILE_PIXELS + 1)
    return Screen(sheet.tops, top, tiles(view, wanted, band), [sheet.y_of(s) for s in spots])


def tiles(view: View, wanted: Sequence[int], band: int) -> Tiles:
    sheet = _sheet(view)
    return {at: sheet.rows(at * TILE_PIXELS, (at + 1) * TILE_PIXELS, band) for at in wanted}


def next_change(view: View, y: int, steps: int) -> Place | None:
    """Go `steps` changes down from `y`, or up if it is negative, as far as there are any."""
    sheet, place = _sheet(view), None
    for _ in range(abs(steps)):
        if following := sheet.next_change(y, backward=steps < 0):
            place, y = following, sheet.y_of(following.spot) or 0
    return place


def next_card(view: View, y: int, backward: bool) -> Spot | None:
    """The line of the nearest comment below or above `y`, counted round."""
    sheet = _sheet(view)
    placed = ((at, spot) for _, spot, _ in view.cards if (at := sheet.y_of(spot)) is not None)
    stops = sorted(placed, reverse=backward)
    ahead = [(at, spot) for at, spot in stops if (at < y if backward else at > y)]
    return next((spot for _, spot in ahead or stops), None)


def find(view: View, query: str, number: int | None, y: int) -> Found:
    """The match with this number, counted round; without one, the first from `y` on."""
    sheet = _sheet(view)
    spots = tuple(card.spot for card in view.cards)
    search = _search((view.comparison, view.split, view.reveals, spots), query)
    if not search.total:
        return Found(0, 0, None)
    number = (search.first_from(sheet, y) if number is None else number) % search.total
    return Found(search.total, number, search.place(number))


def copy(view: View, start: Point, end: Point, only: Side | None) -> str:
    return text_between(_sheet(view), start, end, only)


def to_discard(view: View, top: int, bottom: int | None) -> Discard | None:
    """The lines from `top` to `bottom`, or with no `bottom` the hunk or file at `top`."""
    return (
        hunk_at(_sheet(view), top) if bottom is None else lines_between(_sheet(view), top, bottom)
    )


def _sheet(view: View) -> Sheet:
    if not _latest or _latest[0].view != view:
        _latest[:] = [Sheet(_document(view.comparison), view, *_latest)]
    return _latest[0]


@lru_cache(maxsize=1)
def _search(_shown_lines: object, query: str) -> Search:
    return Search(_latest[0], query)
