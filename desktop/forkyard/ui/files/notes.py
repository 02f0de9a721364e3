"""Below a file: the comments on the cursor's line, or the one that is being written."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from forkyard.api.run_diff import Note
from forkyard.diffs.model import Side
from forkyard.ui.diff.comments.cards import Draft, NoteCard
from forkyard.ui.theme import ui_font
from forkyard.ui.widgets import clear, column, divider, label, scrolling

_TALLEST = 220


class Notes(QWidget):
    chosen = Signal(str, str)
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.draft: Draft | None = None
        self._notes: list[Note] = []
        self._shown: list[Note] = []
        self._path, self._line = "", 0
        self._cards = column(spacing=6, margins=8)
        self._area = scrolling(self._cards)
        self._drafts = column(spacing=4, margins=0)
        self.setLayout(column(divider(), self._area, self._drafts, spacing=0))
        self.hide()

    def lines(self) -> frozenset[int]:
        return frozenset(note.spot.line for note in self._of_the_file())

    def set_notes(self, notes: list[Note]) -> None:
        self._notes = notes
        self._refresh()
        self.changed.emit()

    def set_draft(self, draft: Draft | None) -> None:
        clear(self._drafts)
        self.draft, margin = draft, 8 if draft else 0
        self._drafts.setContentsMargins(margin, margin, margin, margin)
        if draft:
            place = f"line {draft.spot.line:,}" if draft.spot.line else "this file"
            self._drafts.addWidget(label(f"Comment on {place}", "muted", font=ui_font(12)))
            self._drafts.addWidget(draft)
        self._refresh()
        if draft:
            draft.show()
            draft.field.setFocus()

    def follow(self, path: str, line: int) -> None:
        self._path, self._line = path, line
        self._refresh()

    def _of_the_file(self) -> list[Note]:
        return [n for n in self._notes if (n.spot.path, n.spot.side) == (self._path, Side.NEW)]

    def _refresh(self) -> None:
        here = [note for note in self._of_the_file() if note.spot.line in (0, self._line)]
        if here != self._shown:
            self._shown = here
            clear(self._cards)
            for note in here:
                self._cards.addWidget(card := NoteCard(note, is_at_its_line=False))
                card.chosen.connect(self.chosen)
                card.show()
            width = (self.parentWidget() or self).width()
            height = self._cards.totalHeightForWidth(width) if here else 0
            self._area.setFixedHeight(min(height, _TALLEST))
        self._area.setVisible(bool(here) and not self.draft)
        self.setVisible(bool(here or self.draft))
