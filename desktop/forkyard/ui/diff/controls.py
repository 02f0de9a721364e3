"""What the user can do to the diff under the cursor, from any key, click or menu."""

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QGuiApplication

from forkyard import api
from forkyard.diffs.discarding import Discard
from forkyard.diffs.model import TILE_PIXELS, Kind, Place, Row, Side, Spot
from forkyard.ui.diff import wording
from forkyard.ui.diff.canvas import Canvas
from forkyard.ui.diff.painting.geometry import GAP_STEP, Caret
from forkyard.ui.diff.painting.style import HEADER_HEIGHT, line_height

LINE_END = 2**40


class Controls(QObject):
    viewed_changed = Signal(str, object)
    comment_wanted = Signal(object, str, object)  # The spot, the quote, and a range's first line.
    discard_wanted = Signal(object)
    edit_wanted = Signal(object, int)  # A file, and its line.
    editor_wanted = Signal(str, int)
    undo_wanted = Signal()
    send_wanted = Signal()

    def __init__(self, canvas: Canvas) -> None:
        super().__init__(canvas)
        self._canvas, self._feed, self._selection = canvas, canvas.feed, canvas.selection
        self.takes_comments = False
        self._steps = 0
        canvas.laid_out.connect(self._take_steps)

    def current_row(self) -> Row | None:
        """The cursor's row if that is on screen, else the first one there."""
        head = self._selection.head
        return self._feed.row_at(head.y if head and self._is_on_screen() else self._first_y())

    def current_file(self) -> int:
        return self._feed.file_at(self._y())

    def put_cursor(self, row: Row, character: int = 0, extend: bool = False) -> None:
        spot = self._feed.spot_of(row, self._selection.side)
        self._selection.move(Caret(row.y, character, spot), extend)
        line = row.line(spot.side) if spot else None
        if spot:
            where = f"{spot.path}, line {spot.line}" if line else spot.path
            change = ("removed", "added")[spot.side] if row.kind is Kind.CHANGED else ""
            parts = (wording.shown_name(where), change, line.text[:200] if line else "")
            self._canvas.setAccessibleDescription(", ".join(part for part in parts if part))
        self._canvas.viewport().update()
        self._canvas.moved.emit()

    def step(self, down: bool, extend: bool) -> None:
        if not (row := self.current_row()):
            return
        if self._is_on_screen():
            row = self._feed.row_at(row.y + row.height if down else row.y - 1) or row
        self.put_cursor(row, extend=extend)
        bar, page = self._canvas.verticalScrollBar(), self._canvas.viewport().height()
        above = 0 if row.kind is Kind.HEADER else HEADER_HEIGHT
        bar.setValue(min(max(bar.value(), row.y + row.height - page), row.y - above))

    def page(self, down: bool, extend: bool) -> None:
        distance = (self._canvas.viewport().height() - HEADER_HEIGHT - line_height()) * (down or -1)
        row = self.current_row()
        self._canvas.verticalScrollBar().setValue(self._canvas.top + distance)
        y = max(min((row.y if row else self._canvas.top) + distance, self._feed.height - 1), 0)
        if row := self._feed.row_at(y):
            self.put_cursor(row, extend=extend)

    def to_edge(self, end: bool, extend: bool) -> None:
        self._canvas.verticalScrollBar().setValue(self._feed.height if end else 0)
        self._selection.move(Caret(self._feed.height - 1, LINE_END) if end else Caret(0), extend)
        self._canvas.viewport().update()

    def sideways(self, right: bool) -> None:
        """In a split view, cross to the other side first."""
        bar, side = self._canvas.horizontalScrollBar(), Side(right)
        crosses = self._canvas.split and self._selection.side != side and (right or not bar.value())
        if crosses and (row := self.current_row()):
            self._selection.side = side
            self.put_cursor(row)
        else:
            bar.setValue(bar.value() + bar.singleStep() * (2 if right else -2))

    def next_change(self, by: int) -> None:
        self._steps += by
        self._take_steps()

    def _take_steps(self) -> None:
        # Keys that come while a jump is under way add up, and go on from where that one ends.
        lane, view = self._feed.lane, self._feed.view
        if not (self._steps and view) or lane.has("change") or lane.has("layout"):
            return
        steps, self._steps = self._steps, 0
        y = self._y()

        def go(place: Place | None) -> None:
            if place and view.comparison == (self._feed.view and self._feed.view.comparison):
                self._canvas.go_to(place)
            else:
                self._steps = 0

        lane.ask("change", api.diffs.next_change(view, y, steps), go)

    def next_comment(self, backward: bool) -> None:
        if not (view := self._feed.view):
            return

        def go(spot: Spot | None) -> None:
            if spot and view == self._feed.view:
                self._canvas.go_to(Place(spot))

        y = self._y()
        self._feed.lane.ask("card", api.diffs.next_card(view, y, backward), go)

    def next_file(self, by: int) -> None:
        self.open_file(self.current_file() + by)

    def open_file(self, file: int) -> None:
        if 0 <= file < len(files := self._feed.contents.files):
            self._canvas.verticalScrollBar().setValue(y := self._feed.tops[file])
            self._selection.move(Caret(y, 0, Spot(files[file].path)))
            self._canvas.follow_scroll()

    def toggle_fold(self, file: int) -> None:
        if file >= 0:
            self._canvas.set_folded(file, not self._canvas.is_folded(file))

    def toggle_viewed(self, file: int) -> None:
        if file < 0:
            return
        change = self._feed.contents.files[file]
        version = None if self._canvas.is_viewed(file) else wording.version_of(change)
        self._canvas.viewed[change.path] = version or ""
        self._canvas.set_folded(file, None)
        self.viewed_changed.emit(change.path, version)

    def expand(self, row: Row, part: str) -> None:
        """Show the lines "down" from a gap's top, "up" from its end, at "both" ends, or "all"."""
        if not (gap := row.gap):
            return
        first = Spot(self._feed.contents.files[row.file].path, Side.NEW, gap.first)
        count = gap.lines if part == "all" else min(GAP_STEP, gap.lines)
        if part in ("down", "all") or (part == "both" and not gap.at_start):
            self._canvas.reveal(first, count)
        if part == "up" or (part == "both" and not gap.at_end):
            self._canvas.reveal(first._replace(line=gap.first + gap.lines - count), count)

    def activate(self, everything: bool) -> None:
        if not (row := self.current_row()):
            return
        if row.kind is Kind.HEADER:
            self.toggle_fold(row.file)
        elif row.gap:
            self.expand(row, "all" if everything else "both")
        elif row.card:
            self._canvas.cards.focus(row.card)
        else:
            self.comment()

    def comment(self) -> None:
        """On the selected lines or the current one, or on the whole file from any other row."""
        row = self.current_row()
        if not (
            self.takes_comments and row and (spot := self._feed.spot_of(row, self._selection.side))
        ):
            return
        if not (line := row.line(spot.side)):
            self.comment_wanted.emit(Spot(spot.path), "", None)
            return
        numbers, lines = {line.number}, [line]
        if ends := self._selection.ends():
            rows = (
                each
                for each in self._feed.rows(ends[0][0], ends[1][0] + 1)
                if each.file == row.file
            )
            lines = [found for each in rows if (found := each.line(spot.side))] or lines
            numbers |= {each.number for each in lines}
            anchor = self._selection.anchor.spot if self._selection.anchor else None
            numbers |= {anchor.line} if anchor and anchor.line and anchor[:2] == spot[:2] else set()
        quote, first = (
            "\n".join(each.text for each in lines),
            min(numbers) if len(numbers) > 1 else None,
        )
        self.comment_wanted.emit(spot._replace(line=max(numbers)), quote, first)

    def discard(self) -> None:
        """The selected lines, or else the hunk, or on its header the file."""
        view, row, ends = self._feed.view, self.current_row(), self._selection.ends()
        if self._canvas.is_editable and view and row:
            rows = (ends[0][0], ends[1][0]) if ends else (row.y, None)
            self._feed.lane.ask(
                "discard",
                api.diffs.to_discard(view, *rows),
                self.discard_wanted.emit,
            )

    def discard_file(self) -> None:
        if self._canvas.is_editable and (file := self.current_file()) >= 0:
            self.discard_wanted.emit(Discard(self._feed.contents.files[file]))

    def edit(self) -> None:
        if self._canvas.is_editable and (file := self.current_file()) >= 0:
            self.edit_wanted.emit(self._feed.contents.files[file], self._new_line())

    def open_editor(self) -> None:
        if (file := self.current_file()) >= 0:
            self.editor_wanted.emit(self._feed.contents.files[file].path, self._new_line())

    def _new_line(self) -> int:
        """The first line from here on that the file still has."""
        row = self.current_row()
        below = self._feed.rows(row.y, row.y + TILE_PIXELS) if row else []
        return next(
            (each.new.number for each in below if each.new and row and each.file == row.file), 1
        )

    def select_all(self) -> None:
        self._selection.move(Caret(self._feed.height, LINE_END))
        self._selection.move(Caret(0), extend=True)
        self._canvas.viewport().update()

    def copy(self) -> None:
        """The selection, or else the current line."""
        view, row, ends = self._feed.view, self.current_row(), self._selection.ends()
        if not ends and row and (row.old or row.new):
            ends = (row.y, 0), (row.y, LINE_END)
        if view and ends:
            side = self._selection.side if view.split else None
            self._feed.lane.ask(
                "copy",
                api.diffs.copy(view, *ends, side),
                QGuiApplication.clipboard().setText,
            )

    def copy_path(self) -> None:
        if (file := self.current_file()) >= 0:
            QGuiApplication.clipboard().setText(self._feed.contents.files[file].path)

    def _is_on_screen(self) -> bool:
        head = self._selection.head
        return head is not None and self._canvas.top <= head.y < self._canvas.bottom

    def _y(self) -> int:
        head = self._selection.head
        return head.y if head and self._is_on_screen() else self._canvas.top

    def _first_y(self) -> int:
        top = self._canvas.top
        file = self._feed.file_at(top)
        return top if file < 0 or self._feed.tops[file] == top else top + HEADER_HEIGHT
