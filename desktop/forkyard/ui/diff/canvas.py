"""The scrolling surface of a diff: what is folded, revealed and current, and its painting."""

from itertools import compress

from PySide6.QtCore import QPoint, QRect, Qt, Signal
from PySide6.QtGui import QPainter, QPaintEvent, QResizeEvent, QWheelEvent
from PySide6.QtWidgets import QAbstractScrollArea, QFrame

from forkyard.diffs.model import (
    BAND_COLUMNS,
    LONGEST_WRAPPED,
    Comparison,
    Kind,
    Place,
    Reveal,
    Row,
    Side,
    Spot,
    View,
)
from forkyard.diffs.reader import Contents, Screen
from forkyard.ui.context import Context
from forkyard.ui.diff import wording
from forkyard.ui.diff.comments.cards import Cards
from forkyard.ui.diff.feed import NOTHING, Feed
from forkyard.ui.diff.painting import frame_painter
from forkyard.ui.diff.painting.code_painter import CodePainter, Highlights
from forkyard.ui.diff.painting.geometry import GAP_EDGE, Caret, Pane, Selection, panes
from forkyard.ui.diff.painting.images import Images
from forkyard.ui.diff.painting.style import HEADER_HEIGHT, column_width, heights, line_height
from forkyard.ui.theme import colours

_LARGEST_RANGE = 2**31 - 1
_NOTE_ROOM = 170
_DRAFT_ROOM = 160


class Canvas(QAbstractScrollArea):
    laid_out = Signal()
    moved = Signal()

    def __init__(self, context: Context) -> None:
        super().__init__()
        self.setAccessibleName("Diff")
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.viewport().setMouseTracking(True)
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.verticalScrollBar().setSingleStep(line_height())
        self.horizontalScrollBar().setSingleStep(round(4 * column_width()))
        self.feed, self.images = Feed(context, self), Images(context, self)
        self.cards = Cards(self.viewport())
        self.selection = Selection()
        self.highlights = Highlights(self.selection)
        self.code = CodePainter(self.feed, self.highlights)
        self.split = self.wraps = self.is_editable = False
        self.viewed: dict[str, str] = {}
        self.mouse: QPoint | None = None
        self._comparison: Comparison | None = None
        self._contents = NOTHING
        self._folds: dict[str, bool] = {}
        self._reveals: tuple[Reveal, ...] = ()
        self._destination: tuple[Place, int] | None = None
        self._widest = 0
        self.feed.arrived.connect(self.follow_scroll)
        self.cards.changed.connect(self.arrange)
        for signal in (self.feed.colourer.changed, self.images.arrived, context.theme_changed):
            signal.connect(self.viewport().update)
        context.theme_changed.connect(self._follow_zoom)

    @property
    def top(self) -> int:
        return self.verticalScrollBar().value()

    @property
    def bottom(self) -> int:
        return self.top + self.viewport().height()

    def panes(self) -> list[Pane]:
        split = bool(self.feed.view and self.feed.view.split)
        return panes(self.viewport().width(), split, self.feed.contents.most_lines)

    def clear(self) -> None:
        self._comparison, self._contents, self._destination = None, NOTHING, None
        self._folds, self._reveals, self._widest = {}, (), 0
        self.selection.anchor = self.selection.head = self.highlights.match = None
        self.feed.clear()
        self._fit_bars()
        self.follow_scroll()

    def show_contents(self, comparison: Comparison, contents: Contents) -> None:
        self._comparison, self._contents = comparison, contents
        self.selection.anchor = self.selection.head
        self.arrange()

    def is_viewed(self, file: int) -> bool:
        change = self.feed.contents.files[file]
        return self.viewed.get(change.path) == wording.version_of(change)

    def viewed_paths(self, contents: Contents) -> set[str]:
        return {
            path
            for path in self.viewed.keys() & contents.by_path.keys()
            if self.viewed[path] == wording.version_of(contents.files[contents.by_path[path]])
        }

    def is_folded(self, file: int) -> bool:
        return bool(self.feed.view and self.feed.contents.files[file].path in self.feed.view.folded)

    def set_folded(self, file: int, folded: bool | None) -> None:
        """None leaves it to the rule: generated and viewed files are folded."""
        path = self.feed.contents.files[file].path
        self._folds.pop(path, None)
        self._folds |= {} if folded is None else {path: folded}
        self._destination = Place(Spot(path)), max(self.feed.tops[file] - self.top, 0)
        self.arrange()

    def fold_all(self, folded: bool) -> None:
        self._folds = dict.fromkeys(self._contents.by_path, folded)
        self.arrange()

    def reveal(self, spot: Spot, lines: int) -> None:
        self._reveals += (Reveal(spot, lines),)
        self.arrange()

    def go_to(self, place: Place, offset: int | None = None) -> None:
        """Make a line current and bring it on screen, or to `offset` pixels from the top."""
        if place.spot.line:
            self._folds[place.spot.path] = False
        if offset is None:
            inside = self.feed.rows(self.top + 3 * line_height(), self.bottom - 3 * line_height())
            here = [r for r in inside if self.feed.spot_of(r, place.spot.side) == place.spot]
            offset = here[0].y - self.top if here else self.viewport().height() // 3
        self._destination = place, offset
        self.arrange()

    def make_room_below(self, spot: Spot) -> None:
        """Scroll just enough for a draft below this line to be on screen."""
        self._folds[spot.path] = False
        rows = [
            r
            for r in self.feed.rows(self.top, self.bottom)
            if self.feed.spot_of(r, spot.side) == spot
        ]
        lowest = max(self.viewport().height() - _DRAFT_ROOM, HEADER_HEIGHT)
        self._destination = Place(spot), min(rows[0].y - self.top, lowest) if rows else 0
        self.arrange()

    def arrange(self) -> None:
        """Lay out again, keeping the top of the screen where it is."""
        if not self._comparison:
            return
        cards = self.cards.wanted()
        by_rule = self._contents.generated - {card.spot.path for card in cards}
        by_rule |= self.viewed_paths(self._contents)
        folded = by_rule.difference(self._folds).union(compress(self._folds, self._folds.values()))
        view = View(
            self._comparison,
            heights(),
            self.split,
            folded,
            self._reveals,
            cards,
            self._wrap_columns(),
        )
        destination, top = self._destination, self.top
        carets = [c for c in (self.selection.anchor, self.selection.head) if c and c.spot]
        if destination:
            carets = [Caret(0, destination[0].character, destination[0].spot)]
        self.feed.lay_out(
            view,
            self._contents,
            (destination[0].spot, destination[1]) if destination else self._anchor(),
            (self.viewport().height(), self._band()),
            [caret.spot for caret in carets if caret.spot],
            lambda screen: self._take(screen, carets, 0 if destination else self.top - top),
        )

    def sticky_file(self) -> tuple[int, int] | None:
        """The file whose header is held at the top, and that header's y on screen."""
        if (file := self.feed.file_at(self.top)) < 0:
            return None
        return file, min(self.feed.tops[file + 1] - self.top - HEADER_HEIGHT, 0)

    def follow_scroll(self) -> None:
        self.feed.need(self.top, self.bottom, self._band())
        rows = self.feed.rows(self.top, self.bottom)
        wrap = self.feed.view.wrap if self.feed.view else 0
        lines = (line for row in rows for line in (row.old, row.new) if line)
        for line in (each for each in lines if not wrap or each.columns > LONGEST_WRAPPED):
            width = round((line.columns + 3) * column_width()) + (_NOTE_ROOM if line.note else 0)
            self._widest = max(self._widest, width)
        self._fit_bars()
        covered = sticky[1] + HEADER_HEIGHT if (sticky := self.sticky_file()) else 0
        self.cards.place(rows, self.top, self.panes(), covered)
        self.viewport().update()
        self.moved.emit()

    def scrollContentsBy(self, dx: int, dy: int) -> None:
        self.highlights.commentable = None
        self.follow_scroll()

    def resizeEvent(self, event: QResizeEvent) -> None:
        if self.feed.view and self.feed.view.wrap != self._wrap_columns():
            self.arrange()
        self.follow_scroll()

    def set_wrapping(self, wraps: bool) -> None:
        self.wraps, self._widest = wraps, 0
        self.arrange()

    def wheelEvent(self, event: QWheelEvent) -> None:
        if (pixels := event.pixelDelta()).isNull() or event.phase() == Qt.ScrollPhase.NoScrollPhase:
            super().wheelEvent(event)
            return
        self.verticalScrollBar().setValue(self.top - pixels.y())
        self.horizontalScrollBar().setValue(self.horizontalScrollBar().value() - pixels.x())

    def paintEvent(self, event: QPaintEvent) -> None:
        top, width, its_panes = self.top, self.viewport().width(), self.panes()
        scroll = self.horizontalScrollBar().value()
        with QPainter(self.viewport()) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.fillRect(event.rect(), colours().canvas)
            for row in self.feed.rows(top + event.rect().top(), top + event.rect().bottom() + 2):
                if row.old or row.new:
                    for pane in its_panes:
                        self.code.paint(painter, row, pane, row.y - top, scroll)
                    if len(its_panes) == 2:
                        painter.fillRect(width // 2, row.y - top, 1, row.height, colours().line)
                else:
                    self._paint_frame(painter, row, QRect(0, row.y - top, width, row.height))
            if sticky := self.sticky_file():
                header = Row(Kind.HEADER, sticky[0], self.feed.tops[sticky[0]], HEADER_HEIGHT)
                self._paint_frame(painter, header, QRect(0, sticky[1], width, header.height))

    def _paint_frame(self, painter: QPainter, row: Row, area: QRect) -> None:
        files = self.feed.contents.files
        if row.kind is Kind.HEADER:
            state = self.is_folded(row.file), self.is_viewed(row.file)
            frame_painter.paint_header(painter, area, files[row.file], *state, self.is_editable)
        elif row.gap:
            hover = self.mouse.x() if self.mouse and area.contains(self.mouse) else None
            frame_painter.paint_gap(painter, area, row.gap, self.panes()[0].text_left, hover)
            if self.is_editable and not row.gap.at_end:
                frame_painter.paint_edit_buttons(painter, area, GAP_EDGE)
        elif row.kind is Kind.NOTE:
            frame_painter.paint_note(painter, area, files[row.file])
        elif row.kind is Kind.IMAGE and self.feed.view:
            sides = [side for side in Side if files[row.file].version(side).blob]
            for at, side in enumerate(sides):
                version, each = files[row.file].version(side), (area.width() - 32) // len(sides)
                picture = self.images.picture(self.feed.view.comparison.repo, version)
                half = QRect(32 + at * each, area.top(), each - 24, area.height())
                frame_painter.paint_picture(painter, half, version, bool(side), picture)
        if self.selection.is_at(row):
            painter.fillRect(0, area.top(), 2, area.height(), colours().accent)

    def _follow_zoom(self) -> None:
        self.code.follow_zoom()
        self.arrange()

    def _wrap_columns(self) -> int:
        pane = panes(self.viewport().width(), self.split, self._contents.most_lines)[0]
        return max(int((pane.right - pane.text_left - 8) / column_width()), 20) if self.wraps else 0

    def _anchor(self) -> tuple[Spot | None, int]:
        if self.top:
            for row in self.feed.rows(self.top, self.bottom):
                if row.old or row.new or row.kind is Kind.HEADER:
                    return self.feed.spot_of(row), row.y - self.top
        if (file := self.feed.file_at(self.top)) >= 0 and self.top:
            return Spot(self.feed.contents.files[file].path), self.feed.tops[file] - self.top
        return None, -self.top

    def _take(self, screen: Screen, carets: list[Caret], scrolled: int) -> None:
        destination, self._destination = self._destination, None
        self.selection.anchor = self.selection.head = None
        for caret, y in zip(carets, screen.located, strict=True):
            if y is not None:
                self.selection.move(caret._replace(y=y), extend=True)
        # Range and value change in one step, or the rows that just came would be dropped.
        bar = self.verticalScrollBar()
        bar.blockSignals(True)
        bar.setMaximum(_LARGEST_RANGE)
        bar.setValue(screen.top + scrolled)
        bar.blockSignals(False)
        bar.valueChanged.emit(bar.value())
        self.follow_scroll()
        if destination and destination[0].spot.line:
            self.selection.side = destination[0].spot.side
            self._show_column(destination[0].column)
        self.laid_out.emit()

    def _show_column(self, column: int) -> None:
        column = 0 if self.wraps and column < LONGEST_WRAPPED else column
        bar, x = self.horizontalScrollBar(), round(column * column_width())
        if not bar.value() <= x <= bar.value() + bar.pageStep() - 60:
            self._widest = max(self._widest, x)
            self._fit_bars()
            bar.setValue(x - bar.pageStep() // 2 if x > bar.pageStep() - 60 else 0)

    def _fit_bars(self) -> None:
        pane = self.panes()[0]
        for bar, length, page in (
            (self.verticalScrollBar(), self.feed.height, self.viewport().height()),
            (self.horizontalScrollBar(), self._widest, pane.right - pane.text_left),
        ):
            bar.setPageStep(page)
            bar.setMaximum(min(max(length - page, 0), _LARGEST_RANGE))

    def _band(self) -> int:
        return int(self.horizontalScrollBar().value() / column_width()) // BAND_COLUMNS
