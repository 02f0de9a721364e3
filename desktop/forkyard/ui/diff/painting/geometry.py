"""Where the parts of a row are, for painting and for the mouse alike."""

from dataclasses import dataclass
from typing import NamedTuple

from forkyard.diffs.copying import Point
from forkyard.diffs.model import Line, Row, Side, Spot
from forkyard.ui.diff.painting.style import column_width

SIGN_WIDTH = 24
VIEWED_WIDTH = 86
GAP_BUTTON_WIDTH = 28
GAP_EDGE = 8
EDIT_BUTTONS = {"Edit": 56, "Discard": 78}  # Each with its width.
GAP_STEP = 20
_NARROWEST_CARD, _WIDEST_CARD = 440, 860


class Pane(NamedTuple):
    """A column of code with its gutter. The unified view has one, which shows either side."""

    side: Side | None
    left: int
    text_left: int
    right: int
    number_width: int

    def side_of(self, row: Row) -> Side:
        return (Side.NEW if row.new else Side.OLD) if self.side is None else self.side

    def line_of(self, row: Row) -> Line | None:
        return row.line(self.side_of(row))


def panes(width: int, split: bool, most_lines: int) -> list[Pane]:
    number = round(max(len(str(most_lines)), 3) * column_width()) + 14
    if not split:
        return [Pane(None, 0, 2 * number + SIGN_WIDTH, width, number)]
    middle = width // 2
    return [
        Pane(Side.OLD, 0, number + SIGN_WIDTH, middle, number),
        Pane(Side.NEW, middle, middle + number + SIGN_WIDTH, width, number),
    ]


def edit_buttons(right: int) -> dict[str, range]:
    """Where they are, on a header or a gap, if they end at `right`."""
    places, left = {}, right - sum(EDIT_BUTTONS.values())
    for name, width in EDIT_BUTTONS.items():
        places[name], left = range(left, left + width - 4), left + width
    return places


def card_span(its_panes: list[Pane], side: Side | None) -> tuple[int, int]:
    """A card's left edge and width: below its own side of a split view, if that has the room."""
    left, right = its_panes[0].text_left, its_panes[-1].right
    for pane in its_panes:
        if pane.side == side and pane.right - pane.text_left >= _NARROWEST_CARD:
            left, right = pane.text_left, pane.right
    return left, min(right - left - 16, _WIDEST_CARD)


class Caret(NamedTuple):
    y: int
    character: int = 0
    spot: Spot | None = None  # Finds the row again in another layout.


@dataclass
class Selection:
    """The row of `head` is the current one. In a split view, text is selected on one side."""

    anchor: Caret | None = None
    head: Caret | None = None
    side: Side = Side.NEW

    def move(self, caret: Caret, extend: bool = False) -> None:
        self.head = caret
        if not (extend and self.anchor):
            self.anchor = caret

    def ends(self) -> tuple[Point, Point] | None:
        if not (self.anchor and self.head) or self.anchor[:2] == self.head[:2]:
            return None
        first, last = sorted((self.anchor[:2], self.head[:2]))
        return first, last

    def is_at(self, row: Row) -> bool:
        return self.head is not None and row.y <= self.head.y < row.y + row.height
