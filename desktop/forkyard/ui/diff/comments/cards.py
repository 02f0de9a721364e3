"""Comments and findings between the lines. A card becomes a widget once it is on screen."""

from PySide6.QtCore import QObject, QRect, Qt, Signal
from PySide6.QtGui import QKeyEvent, QRegion
from PySide6.QtWidgets import QFrame, QPlainTextEdit, QPushButton, QWidget

from forkyard.api.run_diff import Note
from forkyard.diffs.model import Card, Row, Spot
from forkyard.ui.diff.painting.geometry import Pane, card_span
from forkyard.ui.theme import ui_font
from forkyard.ui.widgets import ElidedLabel, button, column, label, row

DRAFT = "draft"
_MARGIN = 7
_USUAL_HEIGHT = 76
_SHOWN_CHARACTERS = 3000


class NoteCard(QFrame):
    chosen = Signal(str, str)

    def __init__(self, note: Note, is_at_its_line: bool) -> None:
        super().__init__()
        self.setProperty("surface", "card")
        self.setAccessibleName(f"Comment by {note.author}")
        links = [self._link(note.key, name) for name in note.actions]
        details = (note.detail, "" if is_at_its_line else note.place)
        words = " ".join(f"· {detail}" for detail in details if detail)
        detail = ElidedLabel(words, note.tone, font=ui_font(12))
        heading = row(label(note.author, font=ui_font(bold=True)), detail, None, *links, spacing=5)
        shown = note.text[:_SHOWN_CHARACTERS] + ("…" if len(note.text) > _SHOWN_CHARACTERS else "")
        text = label(shown, wrap=True, selectable=True)
        self.setLayout(column(heading, text, spacing=3, margins=(12, 7, 8, 10 if shown else 7)))
        text.setVisible(bool(shown))

    def _link(self, key: str, name: str) -> QPushButton:
        return button(name, lambda: self.chosen.emit(key, name), link=True)


class Draft(QFrame):
    """A comment that is being written."""

    ended = Signal(bool)

    def __init__(self, spot: Spot, text: str) -> None:
        super().__init__()
        self.spot = spot
        self.setProperty("surface", "card")
        self.field = QPlainTextEdit(text, placeholderText="What should the author change here?")
        self.field.setAccessibleName("Comment")
        self.field.setTabChangesFocus(True)
        self.field.setFixedHeight(62)
        self.field.moveCursor(self.field.textCursor().MoveOperation.End)
        self.field.installEventFilter(self)
        buttons = row(
            ElidedLabel("Comments are sent together, as one reply.", "muted", font=ui_font(12)),
            None,
            button("Discard", lambda: self.ended.emit(False), flat=True),
            button("Add comment", lambda: self.ended.emit(True), primary=True),
        )
        self.setLayout(column(self.field, buttons, spacing=6, margins=8))

    def eventFilter(self, watched: QObject, event: object) -> bool:
        if not isinstance(event, QKeyEvent) or event.type() != event.Type.KeyPress:
            return False
        is_enter = event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter)
        submits = is_enter and bool(event.modifiers() & Qt.KeyboardModifier.ControlModifier)
        # Escape keeps what was typed too: only Discard loses text.
        if submits or event.key() == Qt.Key.Key_Escape:
            self.ended.emit(True)
            return True
        return False


class Cards(QObject):
    changed = Signal()
    chosen = Signal(str, str)

    def __init__(self, viewport: QWidget) -> None:
        super().__init__(viewport)
        self._viewport = viewport
        self._notes: dict[str, Note] = {}
        self._widgets: dict[str, QWidget] = {}
        self._heights: dict[str, int] = {}
        self.draft: Draft | None = None

    def wanted(self) -> tuple[Card, ...]:
        spots = {key: note.spot for key, note in self._notes.items()}
        spots |= {DRAFT: self.draft.spot} if self.draft else {}
        return tuple(
            Card(k, spot, self._heights.get(k, _USUAL_HEIGHT)) for k, spot in spots.items()
        )

    def set_notes(self, notes: list[Note]) -> None:
        new = {note.key: note for note in notes}
        if new != self._notes:
            for key, note in self._notes.items():
                if new.get(key) != note:
                    self._remove(key)
            self._notes = new
            self.changed.emit()

    def set_draft(self, draft: Draft | None) -> None:
        self._remove(DRAFT)
        self.draft = draft
        if draft:
            draft.setParent(self._viewport)
            self._widgets[DRAFT] = draft
            draft.ensurePolished()
            self._heights[DRAFT] = draft.sizeHint().height() + 2 * _MARGIN
            draft.move(0, -10_000)
            draft.show()
            draft.field.setFocus()
        self.changed.emit()

    def focus(self, key: str) -> None:
        if (widget := self._widgets.get(key)) and (first := widget.findChild(QPushButton)):
            (widget.field if isinstance(widget, Draft) else first).setFocus()

    def place(self, rows: list[Row], top: int, panes: list[Pane], covered: int) -> None:
        """Move the widgets to their rows. The top `covered` pixels are under a file's header."""
        shown = {r.card: r for r in rows if r.card in self._notes or r.card in self._widgets}
        for key in self._widgets.keys() - shown.keys():
            if key == DRAFT:
                self._widgets[key].move(0, -10_000)  # Hiding it would take the focus away.
            else:
                self._remove(key)
        resized = False
        for key, its_row in shown.items():
            widget = self._widgets.get(key) or self._make(its_row)
            spot = widget.spot if isinstance(widget, Draft) else self._notes[key].spot
            left, width = card_span(panes, None if its_row.is_stray else spot.side)
            height = widget.heightForWidth(width) if key != DRAFT else widget.sizeHint().height()
            resized |= self._heights.get(key, _USUAL_HEIGHT) != height + 2 * _MARGIN
            self._heights[key] = height + 2 * _MARGIN
            y = its_row.y - top + _MARGIN
            widget.setGeometry(left, y, width, height)
            # An empty mask would mean none, so a covered card keeps one outside itself.
            widget.setMask(QRegion(QRect(0, max(covered - y, 0), width, height)))
            widget.show()
        if resized:
            self.changed.emit()

    def _make(self, its_row: Row) -> QWidget:
        card = NoteCard(self._notes[its_row.card], not its_row.is_stray)
        self._widgets[its_row.card] = card
        card.setParent(self._viewport)
        card.chosen.connect(self.chosen)
        card.ensurePolished()
        return card

    def _remove(self, key: str) -> None:
        if widget := self._widgets.pop(key, None):
            focused = widget.focusWidget()
            if focused and focused.hasFocus() and (canvas := self._viewport.parentWidget()):
                canvas.setFocus()
            widget.hide()
            widget.deleteLater()
