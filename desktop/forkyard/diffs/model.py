"""What the window and its helper processes say to each other. Lines count from 1."""

from dataclasses import dataclass
from enum import Enum, IntEnum, auto
from typing import NamedTuple

# Rows are fetched in tiles of this many pixels, and long lines in bands of this many columns.
TILE_PIXELS = 512
BAND_COLUMNS = 200
LONGEST_WRAPPED = 5000  # In characters. A longer line still scrolls.
SUBMODULE_MODE, LINK_MODE = "160000", "120000"
_IMAGES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp", ".ico")


class Side(IntEnum):
    OLD = 0
    NEW = 1


class Comparison(NamedTuple):
    repo: str
    old: str
    new: str
    ignore_whitespace: bool = False
    only: str | None = None  # One file's path.
    guide: tuple[tuple[str, str], ...] = ()  # The paths to read first, each with a sentence.


class Version(NamedTuple):
    """A file on one side. Where it does not exist, `blob` and `mode` are empty."""

    path: str
    mode: str
    blob: str
    size: int = 0


class FileChange(NamedTuple):
    old: Version
    new: Version
    added: int = 0
    removed: int = 0
    binary: bool = False
    generated: bool = False
    guide: str | None = None  # The reviewer's sentence.

    @property
    def path(self) -> str:
        return self.new.path

    @property
    def is_image(self) -> bool:
        return self.binary and self.path.lower().endswith(_IMAGES)

    @property
    def is_submodule(self) -> bool:
        return SUBMODULE_MODE in (self.old.mode, self.new.mode)

    def version(self, side: Side) -> Version:
        return self.new if side else self.old


class Spot(NamedTuple):
    """A line of a file, whatever the layout. Line 0 is the file's header."""

    path: str
    side: Side = Side.NEW
    line: int = 0


class Card(NamedTuple):
    """Room for a comment, below its line."""

    key: str
    spot: Spot
    height: int


class Reveal(NamedTuple):
    """Unchanged lines that the user asked to see."""

    spot: Spot
    lines: int


class Heights(NamedTuple):
    line: int
    header: int
    gap: int
    note: int
    image: int


@dataclass(frozen=True)
class View:
    """All that decides a layout. Each request carries it, so a helper can restart at any time."""

    comparison: Comparison
    heights: Heights
    split: bool = False
    folded: frozenset[str] = frozenset()
    reveals: tuple[Reveal, ...] = ()
    cards: tuple[Card, ...] = ()
    wrap: int = 0  # At so many columns; 0 leaves long lines whole.


class Line(NamedTuple):
    """A line as it is painted. Of a very long one, `text` is only the part near the screen."""

    number: int
    text: str
    start: int  # Where `text` starts in the line, in characters...
    column: int  # ...and in columns.
    columns: int
    marks: tuple[tuple[int, int], ...] = ()
    note: str = ""


class Kind(Enum):
    HEADER = auto()
    SAME = auto()
    CHANGED = auto()
    GAP = auto()
    NOTE = auto()
    IMAGE = auto()
    CARD = auto()


class Gap(NamedTuple):
    first: int
    lines: int
    heading: str
    at_start: bool
    at_end: bool


class Row(NamedTuple):
    kind: Kind
    file: int
    y: int
    height: int
    old: Line | None = None
    new: Line | None = None
    gap: Gap | None = None
    card: str = ""
    is_stray: bool = False  # A card whose line is not in the diff.

    def line(self, side: Side) -> Line | None:
        return self.new if side else self.old


class Place(NamedTuple):
    """Where to scroll to: a line, and a character of it with its column."""

    spot: Spot
    character: int = 0
    column: int = 0
