"""The window's end of the reader process: the layout on screen and the rows near it."""

from array import array
from bisect import bisect_right
from collections.abc import Callable, Sequence

from PySide6.QtCore import QObject, Signal

from forkyard import api
from forkyard.diffs.model import TILE_PIXELS, Row, Side, Spot, View
from forkyard.diffs.outline import Outline
from forkyard.diffs.reader import Contents, Screen, Tiles
from forkyard.system.errors import explain
from forkyard.ui.context import Context
from forkyard.ui.diff.lane import Lane
from forkyard.ui.diff.painting.colourer import Colourer

NOTHING = Contents([], Outline([], {}), {}, frozenset(), 0, 0, 0)
# How many tiles are kept on each side of the screen, and how many of those are fetched at once.
_AHEAD = 3, 2
_AHEAD_ON_SERVER = 24, 12  # Enough to scroll on for a few round trips.


class Feed(QObject):
    arrived = Signal()
    failed = Signal(str)

    def __init__(self, context: Context, parent: QObject) -> None:
        super().__init__(parent)
        self.lane = Lane(context, self)
        self.colourer = Colourer(context, self)
        self.view: View | None = None
        self.contents = NOTHING
        self.tops: Sequence[int] = array("q", [0])
        self._tiles: dict[int, tuple[int, list[Row]]] = {}
        self._layouts = 0
        self._ahead, self._at_once = _AHEAD_ON_SERVER if context.server else _AHEAD

    @property
    def height(self) -> int:
        return self.tops[-1]

    def warm_up(self) -> None:
        self.lane.ask("warm", api.diffs.warm_up(), lambda _: None)
        self.colourer.warm_up()

    def clear(self) -> None:
        self.view, self.contents, self.tops, self._tiles = None, NOTHING, [0], {}
        self._layouts += 1
        self.colourer.want("", [])

    def lay_out(
        self,
        view: View,
        contents: Contents,
        anchor: tuple[Spot | None, int],
        size: tuple[int, int],
        spots: Sequence[Spot],
        on_screen: Callable[[Screen], object],
    ) -> None:
        """The old layout stays on screen until the new one can be painted whole.

        `size` is the height of the screen and its band of columns.
        """
        self._layouts += 1
        number = self._layouts

        def take(screen: Screen) -> None:
            if number == self._layouts:
                if view != self.view:
                    self._tiles = {}
                self.view, self.contents, self.tops = view, contents, screen.tops
                self._keep(screen.tiles, size[1])
                on_screen(screen)

        self.lane.ask(
            "layout",
            api.diffs.screen(view, *anchor, *size, spots),
            take,
            self.fail,
        )

    def fail(self, error: Exception) -> None:
        self.failed.emit(explain(error))

    def rows(self, top: int, bottom: int) -> list[Row]:
        """Those that have arrived."""
        found = {
            row.y: row
            for tile in range(max(top, 0) // TILE_PIXELS, bottom // TILE_PIXELS + 1)
            for row in self._tiles.get(tile, (0, ()))[1]
            if row.y < bottom and row.y + row.height > top
        }
        return list(found.values())

    def row_at(self, y: int) -> Row | None:
        return next(iter(self.rows(y, y + 1)), None)

    def file_at(self, y: int) -> int:
        return min(bisect_right(self.tops, y), len(self.contents.files)) - 1

    def spot_of(self, row: Row, side: Side = Side.NEW) -> Spot | None:
        if row.card and self.view:
            return next(card.spot for card in self.view.cards if card.key == row.card)
        path = self.contents.files[row.file].path
        for each in (side, Side(1 - side)):
            if line := row.line(each):
                return Spot(path, each, line.number)
        return Spot(path, Side.NEW, row.gap.first if row.gap else 0)

    def need(self, top: int, bottom: int, band: int) -> None:
        """Fetch what this screen lacks, or else what is near it, and drop what is far."""
        if not (view := self.view):
            return
        last = max(self.height - 1, 0) // TILE_PIXELS
        shown = range(top // TILE_PIXELS, min(bottom // TILE_PIXELS, last) + 1)
        near = range(max(shown.start - self._ahead, 0), min(shown.stop + self._ahead, last + 1))
        self._tiles = {at: tile for at, tile in self._tiles.items() if at in near}
        self.colourer.want(
            view.comparison.repo,
            self.contents.files,
            self.rows(top, bottom),
            self.rows(top - TILE_PIXELS, bottom + TILE_PIXELS),
        )
        nearest = sorted(self._lacking(near, band), key=lambda at: abs(at - shown.start))
        # One round trip brings the screen and, from a server, what comes next.
        wanted = [*dict.fromkeys([*self._lacking(shown, band), *nearest])]
        wanted = wanted[: max(len(self._lacking(shown, band)), self._at_once)]
        if not wanted or self.lane.has("tiles") or self.lane.has("layout"):
            return

        def take(tiles: Tiles) -> None:
            if view == self.view:
                self._keep(tiles, band)
            self.arrived.emit()

        self.lane.ask("tiles", api.diffs.tiles(view, wanted, band), take, self.fail)

    def _keep(self, tiles: Tiles, band: int) -> None:
        self._tiles |= {at: (band, rows) for at, rows in tiles.items()}

    def _lacking(self, tiles: range, band: int) -> list[int]:
        return [at for at in tiles if at not in self._tiles or self._tiles[at][0] != band]
